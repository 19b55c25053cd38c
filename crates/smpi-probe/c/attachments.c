/* What the MPI holds for the program: attributes, and the memory of windows.
 *
 * The MPI's own data are no roots of the scan, and the simulator's are in another process, so the probe keeps a copy. */
#include "blocked.h"

/* The names of attachments that are no attributes, whose names are keyvals. */
#define BASE ((uint64_t)1 << 32)
#define REGION ((uint64_t)2 << 32)
#define PART ((uint64_t)3 << 32)

struct smpi_map smpi_attachments;
static struct smpi_pool spare_attachments = {.item_bytes = sizeof(struct smpi_attachment)};

static void end(struct smpi_attachment *attachment)
{
    if (attachment->tally)
        smpi_tally_add(attachment->tally, -1, -attachment->bytes);
    smpi_pool_give(&spare_attachments, attachment);
}

static void detach(uint64_t subject, uint64_t name, smpi_word value)
{
    struct smpi_slot *slot = smpi_map_find(&smpi_attachments, subject);
    struct smpi_attachment *first = slot ? slot->pointer : NULL, **link = &first;
    while (*link && ((*link)->name != name || (name >= REGION && (*link)->value != smpi_disguise(value))))
        link = &(*link)->next;
    struct smpi_attachment *found = *link;
    if (!found)
        return;
    *link = found->next;
    end(found);
    if (!(slot->pointer = first))
        smpi_map_remove(&smpi_attachments, slot);
}

static void attach(uint64_t subject, uint64_t name, smpi_word value, struct smpi_tally *tally, uint64_t bytes)
{
    struct smpi_slot *slot = smpi_map_add(&smpi_attachments, subject);
    struct smpi_attachment *attachment = slot ? smpi_pool_take(&spare_attachments) : NULL;
    if (!attachment)
        return;
    *attachment = (struct smpi_attachment){slot->pointer, name, smpi_disguise(value), tally, bytes};
    slot->pointer = attachment;
    if (tally)
        smpi_tally_add(tally, 1, bytes);
}

SMPI_SELDOM void smpi_note_attachment(struct smpi_call *call, uint64_t subject)
{
    enum smpi_effect effect = call->function->effect;
    smpi_word value = smpi_has(call, SMPI_MEANING_KEPT) ? *smpi_argument(call, SMPI_MEANING_KEPT) : 0;
    uint64_t name = smpi_has(call, SMPI_MEANING_KEYVAL) ? (uint32_t)smpi_int(call, SMPI_MEANING_KEYVAL) : BASE;
    smpi_has_finalizer |= effect == SMPI_EFFECT_SET_ATTRIBUTE && subject == smpi_key_of(SMPI_KIND_COMM, smpi_abi.self);
    if (effect == SMPI_EFFECT_ATTACH)
        smpi_site_of(call);
    smpi_lock();
    if (effect == SMPI_EFFECT_ATTACH) {
        struct smpi_tally *tally = smpi_tally_for(call, SMPI_COUNTED_REGIONS, SMPI_KIND_WIN);
        attach(subject, REGION, value, tally, *smpi_argument(call, SMPI_MEANING_SIZE));
    } else {
        detach(subject, effect == SMPI_EFFECT_DETACH ? REGION : name, value);
        if (effect != SMPI_EFFECT_DETACH && value)
            attach(subject, name, value, NULL, 0);
    }
    smpi_unlock();
}

SMPI_SELDOM void smpi_note_part(uint64_t whole, smpi_word part, int is_added)
{
    smpi_lock();
    if (is_added)
        attach(whole, PART, part, NULL, 0);
    else
        detach(whole, PART, part);
    smpi_unlock();
}

struct smpi_attachment *smpi_take_attachments(uint64_t key)
{
    struct smpi_slot *slot = smpi_map_find(&smpi_attachments, key);
    struct smpi_attachment *list = slot ? slot->pointer : NULL;
    if (slot)
        smpi_map_remove(&smpi_attachments, slot);
    return list;
}

SMPI_SELDOM void smpi_settle_attachments(uint64_t key, struct smpi_attachment *list, int is_freed)
{
    struct smpi_slot *slot = list && !is_freed ? smpi_map_add(&smpi_attachments, key) : NULL;
    if (slot) {
        slot->pointer = list;
        return;
    }
    for (struct smpi_attachment *next; list; list = next) {
        next = list->next;
        if (list->name == PART)
            smpi_let_go(NULL, SMPI_KIND_TOOL, smpi_disguise(list->value), 0, UINT64_MAX, NULL);
        end(list);
    }
}
