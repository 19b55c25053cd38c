/* The signature and layout of each datatype. A signature is the shortest run of basic types that we know to repeat. */
#include "facts.h"
#include "handles.h"

#include <string.h>

enum { MOST_RUNS = 16, MOST_SIGNATURES = 4096, NOT_ASKED = -1, LONGEST_NAME = 128 };

static struct smpi_store types = {.pool.item_bytes = sizeof(struct smpi_type)};
static struct smpi_map signatures, operators;
static const struct smpi_type *basic_types[1 << 6];

static const struct smpi_type **place_of_basic(smpi_word datatype)
{
    return &basic_types[datatype * 0x9e3779b97f4a7c15 >> 58];
}

const struct smpi_type *smpi_known_basic_type(smpi_word datatype)
{
    const struct smpi_type *type = __atomic_load_n(place_of_basic(datatype), __ATOMIC_ACQUIRE);
    return type && type->handle == datatype ? type : NULL;
}

/* Needs the lock. */
SMPI_SELDOM static uint32_t number_of(const struct smpi_run *runs, size_t count)
{
    struct smpi_signature head = {.runs = count};
    uint64_t key = 0;
    for (size_t index = 0; index < count; index++) {
        key = smpi_mix(smpi_mix(key, runs[index].name), runs[index].count);
        head.bytes += runs[index].size * runs[index].count;
    }
    struct smpi_slot *slot = smpi_map_find(&signatures, key | 1);
    if (!slot && count && signatures.count < MOST_SIGNATURES && (slot = smpi_map_add(&signatures, key | 1)))
        slot->pointer = smpi_record_append(SMPI_SORT_SIGNATURE, &head, sizeof head, runs, count * sizeof *runs);
    return slot ? smpi_number_of(slot->pointer) : 0;
}

static uint32_t signature_of_basic(smpi_word datatype, int size)
{
    char name[LONGEST_NAME + 1] = "";
    int length;
    SMPI_ASK(Type_get_name, datatype, (smpi_word)name, (smpi_word)&length);
    struct smpi_run run = {.form = SMPI_FORM_INTEGER, .size = size, .count = 1};
    int is_pair = !strncmp(name, "MPI_2", 5), is_real = strstr(name, "FLOAT") || strstr(name, "DOUBLE") || strstr(name, "REAL");
    const char *last = strrchr(name, '_');
    int is_value_and_index = last && last != name + 3 && !strcmp(last, "_INT") && !strstr(name, "LONG_LONG");
    if (strncmp(name, "MPI_", 4) || is_value_and_index)
        return 0;
    if (is_pair) {
        memmove(name + 4, name + 5, strlen(name + 4));
        run.size /= 2;
    }
    if (!strcmp(name, "MPI_BYTE") || !strcmp(name, "MPI_PACKED"))
        run.form = name[4] == 'B' ? SMPI_FORM_BYTE : SMPI_FORM_PACKED;
    else if (is_real || strstr(name, "COMPLEX"))
        run.form = strstr(name, "COMPLEX") ? SMPI_FORM_COMPLEX : SMPI_FORM_REAL;
    smpi_lock();
    run.name = smpi_number_of(smpi_record_append(SMPI_SORT_TEXT, NULL, 0, name, strlen(name)));
    uint32_t number = number_of(&run, 1);
    smpi_unlock();
    return number;
}

/* Needs the lock. */
static struct smpi_type *add(smpi_word datatype, uint32_t signature, int64_t size)
{
    struct smpi_type *type = smpi_store_add(&types, smpi_key_of(SMPI_KIND_DATATYPE, datatype));
    if (type)
        *type = (struct smpi_type){.signature = signature, .size = size, .serial = smpi_serial++, .handle = datatype};
    return type;
}

static int64_t size_of(smpi_word datatype)
{
    int size = 0;
    SMPI_ASK(Type_size, datatype, (smpi_word)&size);
    return size;
}

SMPI_SELDOM static struct smpi_type *find(smpi_word datatype)
{
    uint64_t key = smpi_key_of(SMPI_KIND_DATATYPE, datatype);
    smpi_lock();
    struct smpi_type *type = smpi_store_find(&types, key);
    if (!type && smpi_holder_of(key))
        type = add(datatype, 0, NOT_ASKED);
    smpi_unlock();
    if (type || !smpi_builtin_id(SMPI_KIND_DATATYPE, datatype))
        return type;
    /* MPICH's second byte is the size. MPI_LB and MPI_UB have none, and may not be asked. */
    int is_marker = smpi_abi.handle_bytes == 4 && datatype >> 8 == 0x4c0000;
    int64_t size = is_marker ? 0 : size_of(datatype);
    uint32_t signature = size > 0 ? signature_of_basic(datatype, size) : 0;
    smpi_lock();
    if ((type = add(datatype, signature, size)) && signature) {
        type->extent = type->span = size, type->has_layout = 1;
        __atomic_store_n(place_of_basic(datatype), type, __ATOMIC_RELEASE);
    }
    smpi_unlock();
    return type;
}

SMPI_SELDOM static const struct smpi_type *ask_about(smpi_word datatype, int needs_layout)
{
    struct smpi_type *type = find(datatype);
    if (type && type->size == NOT_ASKED)
        type->size = size_of(datatype);
    if (type && needs_layout && !__atomic_load_n(&type->has_layout, __ATOMIC_ACQUIRE)) {
        int64_t lower_bound;
        SMPI_ASK(Type_get_extent, datatype, (smpi_word)&lower_bound, (smpi_word)&type->extent);
        SMPI_ASK(Type_get_true_extent, datatype, (smpi_word)&type->first, (smpi_word)&type->span);
        __atomic_store_n(&type->has_layout, 1, __ATOMIC_RELEASE);
    }
    /* A size that does not fit is given as a negative number. */
    return type && type->size >= 0 ? type : NULL;
}

const struct smpi_type *smpi_type_of(smpi_word datatype, int needs_layout)
{
    const struct smpi_type *basic = smpi_known_basic_type(datatype);
    return basic ? basic : ask_about(datatype, needs_layout);
}

/* Returns 0 if they do not fit. */
static int append(struct smpi_run *runs, size_t *count, const struct smpi_signature *part, uint64_t bytes)
{
    const struct smpi_run *from = (const struct smpi_run *)(part + 1);
    for (uint64_t turn = 0; turn < (part->runs == 1 ? 1 : bytes / part->bytes); turn++) {
        for (size_t index = 0; index < part->runs; index++) {
            struct smpi_run run = from[index];
            run.count = part->runs == 1 ? bytes / run.size : run.count;
            if (*count && runs[*count - 1].name == run.name)
                runs[*count - 1].count += run.count;
            else if (*count < MOST_RUNS)
                runs[(*count)++] = run;
            else
                return 0;
        }
    }
    return 1;
}

static uint32_t signature_of_struct(const struct smpi_call *call)
{
    struct smpi_run runs[MOST_RUNS];
    size_t count = 0;
    uint32_t shared = 0;
    int fits = 1, is_mixed = 0;
    for (int64_t index = 0; index < smpi_count_of(call, call->arguments[0]); index++) {
        int64_t length = smpi_count_in(call, *smpi_argument(call, SMPI_MEANING_BLOCK_LENGTHS), index);
        const struct smpi_type *part = smpi_type_of(smpi_handle_at(SMPI_KIND_DATATYPE, *smpi_argument(call, SMPI_MEANING_TYPES), index), 0);
        if (part && (length <= 0 || !part->size))
            continue;
        if (!part || !part->signature)
            return 0;
        is_mixed |= shared && shared != part->signature;
        shared = part->signature;
        fits = fits && append(runs, &count, smpi_entry_at(shared), length * part->size);
    }
    if (!is_mixed || !fits)
        return is_mixed ? 0 : shared;
    smpi_lock();
    uint32_t number = number_of(runs, count);
    smpi_unlock();
    return number;
}

void smpi_made_type(struct smpi_call *call, smpi_word datatype)
{
    uint32_t signature = 0;
    if (smpi_has(call, SMPI_MEANING_TYPES)) {
        signature = signature_of_struct(call);
    } else if (smpi_has(call, SMPI_MEANING_OLD_TYPE)) {
        smpi_word handle = smpi_handle_in(SMPI_KIND_DATATYPE, *smpi_argument(call, SMPI_MEANING_OLD_TYPE));
        const struct smpi_type *old = smpi_known_basic_type(handle);
        signature = old || (old = find(handle)) ? old->signature : 0;
    }
    smpi_lock();
    add(datatype, signature, NOT_ASKED);
    smpi_unlock();
}

void smpi_forget_type(smpi_word datatype)
{
    if (!smpi_known_basic_type(datatype))
        smpi_store_remove(&types, smpi_key_of(SMPI_KIND_DATATYPE, datatype));
}

uint64_t smpi_id_of_op(const struct smpi_call *call)
{
    enum { OF_PROGRAM = 1 };
    smpi_word op = smpi_handle_in(SMPI_KIND_OP, *smpi_argument(call, SMPI_MEANING_OP));
    uint64_t key = smpi_key_of(SMPI_KIND_OP, op);
    smpi_lock();
    struct smpi_slot *slot = smpi_map_find(&operators, key);
    uint64_t id = slot ? slot->words[0] : smpi_holder_of(key) ? OF_PROGRAM : 0;
    smpi_unlock();
    if (id || !(id = smpi_builtin_id(SMPI_KIND_OP, op)))
        return id;
    smpi_lock();
    if ((slot = smpi_map_add(&operators, key)))
        slot->words[0] = id;
    smpi_unlock();
    return id;
}
