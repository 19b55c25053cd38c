/* Reads from a module's unwind tables how to step out of the frame at one address.
 *
 * Only the shapes that compilers give ordinary x86-64 functions are understood. For any other the
 * answer is "unknown", and the caller asks the general unwinder, which is some fifty times slower. */
#include "unwind_rule.h"

#include <string.h>

#ifdef __x86_64__

struct bases {
    void *text, *data, *function;
};
extern const uint8_t *_Unwind_Find_FDE(void *address, struct bases *bases);

/* DWARF's numbers for the registers. */
enum { RBP = 6, RSP = 7, RETURN_ADDRESS = 16, NO_REGISTER = 255 };
enum { NOT_FOLLOWED = 1, UNDEFINED = 2, MOST_SAVED_ROWS = 8 };

/* A register's place is an offset from the frame's top, 0 for "unchanged", or a marker above. */
struct row {
    uint64_t base;
    int64_t offset, rbp, return_address;
};

struct reader {
    const uint8_t *next;
    uintptr_t location, target;
    int64_t code_unit, data_unit;
    struct row row, first_row;
};

static uint64_t fixed(struct reader *reader, size_t bytes)
{
    uint64_t value = 0;
    memcpy(&value, reader->next, bytes);
    reader->next += bytes;
    return value;
}

static int64_t leb128(struct reader *reader, int is_signed)
{
    uint64_t value = 0, byte;
    int shift = 0;
    do {
        byte = *reader->next++;
        value |= (byte & 0x7f) << shift;
        shift += 7;
    } while ((byte & 0x80) && shift < 64);
    return is_signed && (byte & 0x40) && shift < 64 ? value | ~(uint64_t)0 << shift : value;
}

static void skip_block(struct reader *reader)
{
    int64_t bytes = leb128(reader, 0);
    reader->next += bytes;
}

static void place(struct reader *reader, uint64_t number, int64_t where)
{
    if (number == RBP)
        reader->row.rbp = where;
    if (number == RETURN_ADDRESS)
        reader->row.return_address = where;
}

static void restore(struct reader *reader, uint64_t number)
{
    place(reader, number, number == RBP ? reader->first_row.rbp : reader->first_row.return_address);
}

/* Runs call frame instructions up to the target. Returns 0 at one that is not understood. */
static int run(struct reader *reader, const uint8_t *end)
{
    struct row saved[MOST_SAVED_ROWS], *row = &reader->row;
    int depth = 0;
    while (reader->next < end && reader->location <= reader->target) {
        uint8_t code = *reader->next++;
        uint64_t number = code & 0x3f;
        switch (code & 0xc0 ? code & 0xc0 : code) {
        case 0x00: /* nop */
            break;
        case 0x40: /* advance_loc */
            reader->location += number * reader->code_unit;
            break;
        case 0x02: case 0x03: case 0x04: /* advance_loc1, 2 and 4 */
            reader->location += fixed(reader, 1 << (code - 2)) * reader->code_unit;
            break;
        case 0x80: /* offset */
            place(reader, number, leb128(reader, 0) * reader->data_unit);
            break;
        case 0x05: case 0x11: /* offset_extended, and its signed form */
            number = leb128(reader, 0);
            place(reader, number, leb128(reader, code == 0x11) * reader->data_unit);
            break;
        case 0xc0: /* restore */
            restore(reader, number);
            break;
        case 0x07: /* undefined */
            place(reader, leb128(reader, 0), UNDEFINED);
            break;
        case 0x0a: /* remember_state */
            if (depth == MOST_SAVED_ROWS)
                return 0;
            saved[depth++] = *row;
            break;
        case 0x0b: /* restore_state */
            if (!depth)
                return 0;
            *row = saved[--depth];
            break;
        case 0x0c: /* def_cfa */
            row->base = leb128(reader, 0);
            row->offset = leb128(reader, 0);
            break;
        case 0x0d: /* def_cfa_register */
            row->base = leb128(reader, 0);
            break;
        case 0x0e: /* def_cfa_offset */
            row->offset = leb128(reader, 0);
            break;
        case 0x0f: /* def_cfa_expression */
            row->base = NO_REGISTER;
            skip_block(reader);
            break;
        case 0x10: /* expression */
            place(reader, leb128(reader, 0), NOT_FOLLOWED);
            skip_block(reader);
            break;
        case 0x2e: /* GNU_args_size */
            leb128(reader, 0);
            break;
        default:
            return 0;
        }
    }
    return 1;
}

/* Reads the entry that the functions of a module share, and returns where it ends. */
static const uint8_t *read_common_entry(struct reader *reader)
{
    uint64_t length = fixed(reader, 4);
    const uint8_t *end = reader->next + length;
    reader->next += 4;
    uint64_t version = fixed(reader, 1);
    const char *augmentation = (const char *)reader->next;
    if (version != 1 || (strcmp(augmentation, "zR") && strcmp(augmentation, "zPLR")))
        return NULL;
    reader->next += strlen(augmentation) + 1;
    reader->code_unit = leb128(reader, 0);
    reader->data_unit = leb128(reader, 1);
    reader->next++;
    skip_block(reader);
    /* The last byte of that block says how addresses are written: 0x1b is in four bytes. */
    return reader->next[-1] == 0x1b ? end : NULL;
}

struct smpi_unwind_rule smpi_unwind_rule_at(uintptr_t address)
{
    const struct smpi_unwind_rule unknown = {.base = SMPI_BASE_UNKNOWN}, outermost = {.base = SMPI_OUTERMOST};
    struct bases bases;
    const uint8_t *entry = _Unwind_Find_FDE((void *)address, &bases);
    if (!entry)
        return outermost;
    struct reader reader = {.next = entry, .location = (uintptr_t)bases.function, .target = address};
    uint64_t length = fixed(&reader, 4), distance_to_common_entry = fixed(&reader, 4);
    reader.next = entry + 4 - distance_to_common_entry;
    const uint8_t *common_end = read_common_entry(&reader);
    if (!common_end || !run(&reader, common_end))
        return unknown;
    reader.first_row = reader.row;
    reader.next = entry + 16;
    skip_block(&reader);
    if (!run(&reader, entry + 4 + length))
        return unknown;

    struct row row = reader.row;
    if (row.return_address == UNDEFINED)
        return outermost;
    if ((row.base != RSP && row.base != RBP) || row.return_address != -8 || row.offset != (int32_t)row.offset ||
        row.rbp > 0 || row.rbp < INT16_MIN)
        return unknown;
    return (struct smpi_unwind_rule){
        .top_offset = row.offset, .saved_rbp = row.rbp, .base = row.base == RSP ? SMPI_BASE_RSP : SMPI_BASE_RBP};
}

#else

struct smpi_unwind_rule smpi_unwind_rule_at(uintptr_t address)
{
    (void)address;
    return (struct smpi_unwind_rule){.base = SMPI_BASE_UNKNOWN};
}

#endif
