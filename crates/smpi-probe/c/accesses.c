/* One-sided accesses, and the epochs in which they were made. Between fences, all ranks share an epoch. Otherwise each has
 * its own, which ends at every call that completes anything. */
#include "facts.h"
#include "handles.h"

static struct smpi_map accesses, ranges_by_stack, units;

static smpi_word window_of(const struct smpi_call *call, enum smpi_role *role)
{
    const struct smpi_parameter *parameter = call->function->handles;
    while (parameter->kind != SMPI_KIND_WIN)
        parameter++;
    smpi_word argument = call->arguments[parameter->position];
    *role = parameter->role;
    if (parameter->shape == SMPI_SHAPE_VALUE)
        return smpi_handle_in(SMPI_KIND_WIN, argument);
    return *role == SMPI_ROLE_FREES && argument ? smpi_handle_at(SMPI_KIND_WIN, argument, 0) : 0;
}

SMPI_SELDOM struct smpi_team smpi_before_signal(struct smpi_call call)
{
    enum smpi_role role = SMPI_ROLE_IN;
    struct smpi_live_team *team = call.function->has_window ? smpi_whole_team(SMPI_KIND_WIN, window_of(&call, &role)) : NULL;
    if (call.function->has_window && smpi_has(&call, SMPI_MEANING_KEPT) && smpi_has(&call, SMPI_MEANING_SIZE) &&
        (int64_t)*smpi_argument(&call, SMPI_MEANING_SIZE) > 0)
        smpi_check_exposed(&call, *smpi_argument(&call, SMPI_MEANING_KEPT), *smpi_argument(&call, SMPI_MEANING_SIZE));
    if (smpi_followed_windows)
        smpi_note_signal(&call, team, role == SMPI_ROLE_FREES);
    if (team && role == SMPI_ROLE_FREES)
        return smpi_in_collective(team, UINT64_MAX);
    if (team && call.function->step == SMPI_STEP_BLOCKS)
        return smpi_in_collective(team, ++team->collectives);
    return (struct smpi_team){0};
}

SMPI_SELDOM void smpi_made_window(struct smpi_call *call, smpi_word handle)
{
    const struct smpi_live_team *team = smpi_whole_team(SMPI_KIND_WIN, handle);
    if (!team)
        return;
    uintptr_t base = smpi_has(call, SMPI_MEANING_KEPT) ? *smpi_argument(call, SMPI_MEANING_KEPT) : 0;
    if (smpi_has(call, SMPI_MEANING_NEW_BASE) && call->function->effect != SMPI_EFFECT_SHARE)
        base = *(uintptr_t *)*smpi_argument(call, SMPI_MEANING_NEW_BASE);
    smpi_follow_window(team, base, base ? *smpi_argument(call, SMPI_MEANING_SIZE) : 0);
    struct smpi_window window = {team->members, team->rank, 1};
    if (smpi_has(call, SMPI_MEANING_UNIT))
        window.unit = (uint32_t)smpi_int(call, SMPI_MEANING_UNIT);
    smpi_lock();
    struct smpi_slot *slot = smpi_map_add(&units, smpi_mix(smpi_mix(window.members, window.rank), window.unit) | 1);
    if (slot && !slot->pointer)
        slot->pointer = smpi_record_append(SMPI_SORT_WINDOW, &window, sizeof window, NULL, 0);
    smpi_unlock();
}

static uint64_t epoch_of(const struct smpi_call *call, struct smpi_live_team *team)
{
    uint64_t epoch = smpi_mix(team->id, team->collectives);
    if (team->is_fenced)
        return epoch;
    /* A wait for its request may end it, and that has no window. */
    return smpi_mix(smpi_mix(epoch, team->rank), call->function->creates_request ? ~smpi_serial++ : team->flushes);
}

struct smpi_access *smpi_record_access(struct smpi_access access, const char *call, uint64_t epoch)
{
    uint64_t key = 0, line = ((uint64_t)access.stack << 8 | access.side) + 1;
    const uint64_t parts[] = {access.members, line, access.target, access.displacement, access.offset,
                              access.is_dense, access.at_origin.signature, access.at_target.signature, access.at_target.bytes};
    for (size_t index = 0; index < SMPI_LENGTH(parts); index++)
        key = smpi_mix(key, parts[index]);
    struct smpi_slot *slot = smpi_map_find(&accesses, key | 1), *ranges = slot ? NULL : smpi_map_add(&ranges_by_stack, line);
    if (slot && slot->pointer) {
        struct smpi_access *known = slot->pointer;
        known->is_repeated |= known->last_epoch == epoch && known->last_origin != access.last_origin;
        known->last_origin = access.last_origin;
        known->last_epoch = epoch;
    } else if (ranges && ranges->words[0]++ >= SMPI_MOST_RANGES) {
        smpi_header->unchecked |= (access.side < SMPI_SIDE_STORE) << SMPI_UNCHECKED_ACCESSES;
    } else if ((slot = smpi_map_add(&accesses, key | 1))) {
        access.first_epoch = access.last_epoch = epoch;
        access.call = smpi_record_text(call);
        slot->pointer = smpi_record_append(SMPI_SORT_ACCESS, &access, sizeof access, NULL, 0);
    }
    return slot ? slot->pointer : NULL;
}

static void note_access(const struct smpi_call *call, struct smpi_live_team *team, const struct smpi_data *origin)
{
    struct smpi_data target = {.count = 1};
    if (smpi_has(call, SMPI_MEANING_TARGET_COUNT))
        target.count = smpi_count_of(call, *smpi_argument(call, SMPI_MEANING_TARGET_COUNT));
    if (target.count <= 0 || !(target.type = smpi_type_of(smpi_handle_in(SMPI_KIND_DATATYPE, *smpi_argument(call, SMPI_MEANING_TARGET_TYPE)), 1)))
        return;
    struct smpi_access access = {
        .members = team->members,
        .stack = call->site.stack,
        .target = smpi_int(call, SMPI_MEANING_ROOT),
        .displacement = *smpi_argument(call, SMPI_MEANING_DISPLACEMENT),
        .offset = target.type->first,
        .is_dense = smpi_is_dense(target.type, target.count),
        .mode = smpi_has(call, SMPI_MEANING_RESULT) ? SMPI_MODE_FETCH
                : smpi_has(call, SMPI_MEANING_OP)   ? SMPI_MODE_UPDATE
                : origin->is_written                ? SMPI_MODE_READ
                                                    : SMPI_MODE_WRITE,
        .last_origin = smpi_disguise(origin->address),
        .at_origin = smpi_payload_of(origin),
        .at_target = smpi_payload_of(&target),
    };
    const struct smpi_type *own = origin->count ? smpi_type_of(origin->datatype, 1) : NULL;
    smpi_lock();
    uint64_t epoch = epoch_of(call, team);
    smpi_follow_access(team, smpi_record_access(access, call->name, epoch), call->function->creates_request);
    int64_t offset = own && smpi_is_dense(own, origin->count) ? smpi_offset_in_window(team, origin->address + own->first) : -1;
    if (offset >= 0 && access.target != (uint64_t)team->rank) {
        struct smpi_access local = {.members = team->members, .stack = access.stack, .target = team->rank, .offset = offset, .is_dense = 1};
        local.side = SMPI_SIDE_ORIGIN;
        local.mode = origin->is_written ? SMPI_MODE_WRITE : SMPI_MODE_READ;
        local.at_origin.bytes = local.at_target.bytes =
            access.at_origin.bytes < access.at_target.bytes ? access.at_origin.bytes : access.at_target.bytes;
        smpi_follow_access(team, smpi_record_access(local, call->name, epoch), call->function->creates_request);
    }
    smpi_unlock();
}

SMPI_SELDOM void smpi_note_window_call(struct smpi_call *call, const struct smpi_data *origin)
{
    enum smpi_step step = call->function->step;
    if (step == SMPI_STEP_BLOCKS || step == SMPI_STEP_COMPLETES)
        smpi_release_buffers(smpi_key_of(SMPI_KIND_WIN, smpi_handle_in(SMPI_KIND_WIN, *smpi_argument(call, SMPI_MEANING_WIN))), call);
    struct smpi_live_team *team = smpi_team_of(call);
    if (!team || smpi_site_of(call).is_mpis_work)
        return;
    if (smpi_has(call, SMPI_MEANING_ASSERTIONS))
        team->is_fenced = step == SMPI_STEP_BLOCKS;
    team->flushes += step == SMPI_STEP_COMPLETES;
    if (step == SMPI_STEP_BLOCKS)
        smpi_open_stretches();
    if (origin)
        note_access(call, team, origin);
}
