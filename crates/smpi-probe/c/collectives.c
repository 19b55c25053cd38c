/* For each line that calls a collective: the arguments of its first call, and a digest of those of all. */
#include "facts.h"

static struct smpi_map entries;
static uint64_t calls;

/* What one basic type looks like in memory. 0 if the signature has several, or one that matches anything. */
static uint64_t representation_of(uint32_t number)
{
    const struct smpi_signature *signature = number ? smpi_entry_at(number) : NULL;
    const struct smpi_run *run = signature && signature->runs == 1 ? (const struct smpi_run *)(signature + 1) : NULL;
    return run && run->form != SMPI_FORM_BYTE && run->form != SMPI_FORM_PACKED ? run->size << 8 | run->form : 0;
}

static void add(struct smpi_digest *digest, uint64_t position, uint64_t value, int is_known)
{
    digest->sum += smpi_mix(position, value);
    digest->is_blind |= !is_known;
}

/* Needs the lock. */
static struct smpi_collective *entry_for(const struct smpi_call *call, struct smpi_collective *first)
{
    uint64_t key = smpi_mix(smpi_mix(first->members, call->site.stack), first->form) | 1;
    struct smpi_slot *slot = smpi_map_find(&entries, key);
    if (!slot && entries.count == SMPI_MOST_COLLECTIVES) {
        smpi_header->unchecked |= 1 << SMPI_UNCHECKED_COLLECTIVES;
    } else if (!slot && (slot = smpi_map_add(&entries, key))) {
        first->call = smpi_record_text(call->name);
        slot->pointer = smpi_record_append(SMPI_SORT_COLLECTIVE, first, sizeof *first, NULL, 0);
    }
    return slot ? slot->pointer : NULL;
}

SMPI_SELDOM struct smpi_team smpi_note_collective(struct smpi_call *call, const struct smpi_data *data, size_t count)
{
    const struct smpi_traffic *traffic = &call->function->traffic;
    struct smpi_live_team *team = smpi_team_of(call);
    if (!team || team->size == 1)
        return (struct smpi_team){0};
    struct smpi_collective now = {.members = team->members, .stack = call->site.stack, .form = traffic->form};
    now.root = smpi_has(call, SMPI_MEANING_ROOT) ? (uint32_t)smpi_int(call, SMPI_MEANING_ROOT) : 0;
    now.op = smpi_has(call, SMPI_MEANING_OP) ? smpi_id_of_op(call) : 0;
    int has_equal_sizes = traffic->buffer_count && call->function->effect != SMPI_EFFECT_REACH_NEIGHBORS;
    for (size_t index = 0; index < traffic->buffer_count; index++)
        has_equal_sizes &= !traffic->buffers[index].has_array_of_counts;
    now.has_equal_sizes = has_equal_sizes && count;
    if (count) {
        now.input = smpi_payload_of(&data[0]);
        now.output = smpi_payload_of(&data[count - 1]);
    }
    smpi_lock();
    uint64_t position = now.position = smpi_mix(team->id, team->collectives++);
    now.order = calls++;
    struct smpi_collective *entry = entry_for(call, &now);
    if (entry) {
        entry->calls++;
        add(&entry->comms, 0, team->id, 1);
        add(&entry->forms, position, now.form, 1);
        add(&entry->roots, position, now.root, 1);
        add(&entry->ops, position, now.op, now.op || !smpi_has(call, SMPI_MEANING_OP));
    }
    if (entry && has_equal_sizes) {
        uint64_t representation = now.input.bytes ? representation_of(now.input.signature) : 0;
        add(&entry->sizes, position, now.input.bytes, count);
        add(&entry->types, position, representation, count && (representation || !now.input.bytes));
    }
    smpi_unlock();
    return smpi_in_collective(team, team->collectives);
}
