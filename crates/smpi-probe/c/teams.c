/* Gives communicators and windows names that all their ranks agree on, with no message: by their place in the tree of
 * calls that made them. */
#include "facts.h"
#include "handles.h"

static struct smpi_store teams = {.pool.item_bytes = sizeof(struct smpi_team)};
static struct smpi_team world = {.id = 1, .members = 1};

struct smpi_team *smpi_team_at(enum smpi_kind kind, smpi_word handle)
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

struct smpi_team *smpi_team_of(const struct smpi_call *call)
{
    int is_window = smpi_has(call, SMPI_MEANING_WIN);
    enum smpi_kind kind = is_window ? SMPI_KIND_WIN : SMPI_KIND_COMM;
    smpi_word handle = smpi_handle_in(kind, *smpi_argument(call, is_window ? SMPI_MEANING_WIN : SMPI_MEANING_COMM));
    smpi_lock();
    struct smpi_team *team = smpi_team_at(kind, handle);
    smpi_unlock();
    if (team && !team->members) {
        SMPI_ASK(Comm_rank, handle, (smpi_word)&team->rank);
        SMPI_ASK(Comm_size, handle, (smpi_word)&team->size);
        team->members = team->size == team->parents_size ? team->parents_members : members_of(handle, team->size);
    }
    return team && team->members ? team : NULL;
}

SMPI_SELDOM void smpi_made_team(struct smpi_call *call, enum smpi_kind kind, smpi_word handle)
{
    struct smpi_team *parent = smpi_site_of(call).is_mpis_work ? NULL : smpi_team_of(call);
    if (!parent)
        return;
    smpi_lock();
    uint64_t id = smpi_mix(parent->id, ++parent->children);
    struct smpi_team *team = smpi_is_null_or_predefined(kind, handle) ? NULL : smpi_store_add(&teams, smpi_key_of(kind, handle));
    if (team) {
        *team = (struct smpi_team){.id = id, .parents_members = parent->members, .parents_size = parent->size};
        if (kind == SMPI_KIND_WIN)
            team->members = parent->members, team->rank = parent->rank, team->size = parent->size;
    }
    smpi_unlock();
}

void smpi_forget_team(enum smpi_kind kind, smpi_word handle)
{
    smpi_store_remove(&teams, smpi_key_of(kind, handle));
}
