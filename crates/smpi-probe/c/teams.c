/* Gives communicators and windows names that all their ranks agree on, with no message: by their place in the tree of
 * calls that made them. */
#include "blocked.h"

static struct smpi_store teams = {.pool.item_bytes = sizeof(struct smpi_live_team)};
static struct smpi_live_team world = {.id = 1, .members = 1};

struct smpi_live_team *smpi_team_at(enum smpi_kind kind, smpi_word handle)
{
    if (kind == SMPI_KIND_COMM && handle == smpi_abi.world) {
        world.rank = smpi_header->rank;
        world.size = smpi_header->size;
        return world.size ? &world : NULL;
    }
    return smpi_store_find(&teams, smpi_key_of(kind, handle));
}

SMPI_SELDOM static uint64_t members_of(smpi_word comm, int size)
{
    size_t bytes = 2 * size * sizeof(int);
    int *ranks = smpi_pages(bytes);
    smpi_word group = 0, all = ranks ? smpi_world_group() : 0;
    uint64_t members = 0;
    if (all) {
        for (int rank = 0; rank < size; rank++)
            ranks[rank] = rank;
        SMPI_ASK(Comm_group, comm, (smpi_word)&group);
        SMPI_ASK(Group_translate_ranks, group, size, (smpi_word)ranks, all, (smpi_word)(ranks + size));
        SMPI_ASK(Group_free, (smpi_word)&group);
        SMPI_ASK(Group_free, (smpi_word)&all);
        for (int rank = 0; rank < size; rank++)
            members += smpi_mix(0, ranks[size + rank]);
    }
    smpi_release_pages(ranks, bytes);
    return members;
}

SMPI_SELDOM static void ask_for_members(struct smpi_live_team *team, smpi_word comm)
{
    SMPI_ASK(Comm_rank, comm, (smpi_word)&team->rank);
    SMPI_ASK(Comm_size, comm, (smpi_word)&team->size);
    team->members = team->size == team->parents_size ? team->parents_members : members_of(comm, team->size);
}

struct smpi_live_team *smpi_whole_team(enum smpi_kind kind, smpi_word handle)
{
    smpi_lock();
    struct smpi_live_team *team = smpi_team_at(kind, handle);
    smpi_unlock();
    if (team && !team->members)
        ask_for_members(team, handle);
    return team && team->members ? team : NULL;
}

struct smpi_live_team *smpi_team_of(const struct smpi_call *call)
{
    if (smpi_has(call, SMPI_MEANING_WIN))
        return smpi_whole_team(SMPI_KIND_WIN, smpi_handle_in(SMPI_KIND_WIN, *smpi_argument(call, SMPI_MEANING_WIN)));
    return smpi_whole_team(SMPI_KIND_COMM, smpi_handle_in(SMPI_KIND_COMM, *smpi_argument(call, SMPI_MEANING_COMM)));
}

void smpi_each_team(void (*visit)(struct smpi_team team))
{
    visit(smpi_in_collective(&world, 0));
    SMPI_EACH_SLOT(slot, &teams.map) {
        const struct smpi_live_team *team = slot->pointer;
        if (team && team->members)
            visit(smpi_in_collective(team, 0));
    }
}

SMPI_SELDOM void smpi_made_team(struct smpi_call *call, enum smpi_kind kind, smpi_word handle)
{
    struct smpi_live_team *parent = smpi_site_of(call).is_mpis_work ? NULL : smpi_team_of(call);
    if (!parent)
        return;
    smpi_lock();
    uint64_t id = smpi_mix(parent->id, ++parent->children);
    struct smpi_live_team *team = smpi_is_null_or_predefined(kind, handle) ? NULL : smpi_store_add(&teams, smpi_key_of(kind, handle));
    if (team) {
        *team = (struct smpi_live_team){.id = id, .parents_members = parent->members, .parents_size = parent->size};
        if (kind == SMPI_KIND_WIN)
            team->members = parent->members, team->rank = parent->rank, team->size = parent->size;
    }
    smpi_unlock();
    /* Others may come to wait for this rank in a collective, and the watchdog cannot ask. */
    if (team && smpi_has_watchdog && !call->function->creates_request)
        smpi_whole_team(kind, handle);
}

void smpi_forget_team(enum smpi_kind kind, smpi_word handle)
{
    smpi_store_remove(&teams, smpi_key_of(kind, handle));
}
