/* One-sided accesses, and the epochs in which they were made. Between fences, all ranks share an epoch. Otherwise each has
 * its own, which ends at every call that completes anything. */
#include "facts.h"
#include "handles.h"

static struct smpi_map accesses, ranges_by_stack, units;

static void note_unit(const struct smpi_call *call)
{
    const struct smpi_team *team = smpi_team_of(call);
    if (!team)
        return;
    struct smpi_window window = {team->members, team->rank, 1};
    if (smpi_has(call, SMPI_MEANING_UNIT))
        window.unit = (uint32_t)smpi_int(call, SMPI_MEANING_UNIT);
    smpi_lock();
    struct smpi_slot *slot = smpi_map_add(&units, smpi_mix(smpi_mix(window.members, window.rank), window.unit) | 1);
    if (slot && !slot->pointer)
        slot->pointer = smpi_record_append(SMPI_SORT_WINDOW, &window, sizeof window, NULL, 0);
    smpi_unlock();
}

static uint64_t epoch_of(const struct smpi_call *call, struct smpi_team *team)
{
    uint64_t epoch = smpi_mix(team->id, team->fences);
    if (team->is_fenced)
        return epoch;
    /* A wait for its request may end it, and that has no window. */
    return smpi_mix(smpi_mix(epoch, team->rank), call->function->creates_request ? ~smpi_serial++ : team->flushes);
}

static void note_access(const struct smpi_call *call, struct smpi_team *team, const struct smpi_data *origin)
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
    uint64_t key = 0;
    const uint64_t parts[] = {access.members, access.stack, access.target, access.displacement, access.offset,
                              access.is_dense, access.at_origin.signature, access.at_target.signature, access.at_target.bytes};
    for (size_t index = 0; index < SMPI_LENGTH(parts); index++)
        key = smpi_mix(key, parts[index]);
    smpi_lock();
    uint64_t epoch = epoch_of(call, team);
    struct smpi_slot *slot = smpi_map_find(&accesses, key | 1), *ranges = slot ? NULL : smpi_map_add(&ranges_by_stack, access.stack + 1);
    if (slot && slot->pointer) {
        struct smpi_access *known = slot->pointer;
        known->is_repeated |= known->last_epoch == epoch && known->last_origin != access.last_origin;
        known->last_origin = access.last_origin;
        known->last_epoch = epoch;
    } else if (ranges && ranges->words[0]++ >= SMPI_MOST_RANGES) {
        smpi_header->unchecked |= 1 << SMPI_UNCHECKED_ACCESSES;
    } else if ((slot = smpi_map_add(&accesses, key | 1))) {
        access.first_epoch = access.last_epoch = epoch;
        access.call = smpi_record_text(call->name);
        slot->pointer = smpi_record_append(SMPI_SORT_ACCESS, &access, sizeof access, NULL, 0);
    }
    smpi_unlock();
}

SMPI_SELDOM void smpi_note_window_call(struct smpi_call *call, const struct smpi_data *origin)
{
    enum smpi_step step = call->function->step;
    if (!smpi_has(call, SMPI_MEANING_WIN)) {
        note_unit(call);
        return;
    }
    if (step == SMPI_STEP_BLOCKS || step == SMPI_STEP_COMPLETES)
        smpi_release_buffers(smpi_key_of(SMPI_KIND_WIN, smpi_handle_in(SMPI_KIND_WIN, *smpi_argument(call, SMPI_MEANING_WIN))), call);
    struct smpi_team *team = smpi_team_of(call);
    if (!team || smpi_site_of(call).is_mpis_work)
        return;
    if (smpi_has(call, SMPI_MEANING_ASSERTIONS))
        team->is_fenced = step == SMPI_STEP_BLOCKS;
    team->fences += step == SMPI_STEP_BLOCKS;
    team->flushes += step == SMPI_STEP_COMPLETES;
    if (origin)
        note_access(call, team, origin);
}
