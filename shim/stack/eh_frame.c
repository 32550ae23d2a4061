/* 1. A sorted table, .eh_frame_hdr, leads from an address to its function's entry (FDE).
 * 2. That refers to a common entry (CIE), which says how it is encoded.
 * 3. Both hold instructions. Running them up to the address gives the CFA and the saved registers.
 *
 * Only what compilers emit for ordinary functions is understood. Anything else is RULE_UNUSUAL. The
 * numbers are those of DWARF 5, section 6.4, and of the Linux Standard Base. */
#include "stack/eh_frame.h"

#include "base/elf_image.h"
#include "base/hints.h"

#include <string.h>

enum {
#ifdef __x86_64__
    REGISTER_FP = 6,
    REGISTER_SP = 7,
    REGISTER_RETURN = 16,
#else
    REGISTER_FP = 29,
    REGISTER_RETURN = 30,
    REGISTER_SP = 31,
#endif
    WORD = sizeof(uintptr_t),
    MOST_OFFSET = 4 << 20, /* what fits a rule */
    MOST_REMEMBERED = 4,
};

enum instruction {
    CFA_NOP = 0x00,
    CFA_ADVANCE_LOC1 = 0x02,
    CFA_ADVANCE_LOC2 = 0x03,
    CFA_ADVANCE_LOC4 = 0x04,
    CFA_OFFSET_EXTENDED = 0x05,
    CFA_RESTORE_EXTENDED = 0x06,
    CFA_UNDEFINED = 0x07,
    CFA_REMEMBER_STATE = 0x0a,
    CFA_RESTORE_STATE = 0x0b,
    CFA_DEF_CFA = 0x0c,
    CFA_DEF_CFA_REGISTER = 0x0d,
    CFA_DEF_CFA_OFFSET = 0x0e,
    CFA_DEF_CFA_EXPRESSION = 0x0f,
    CFA_EXPRESSION = 0x10,
    CFA_OFFSET_EXTENDED_SF = 0x11,
    CFA_NEGATE_RA_STATE = 0x2d, /* AArch64 signs the return address */
    CFA_GNU_ARGS_SIZE = 0x2e,
    /* These have an operand in their low bits. */
    CFA_ADVANCE_LOC = 0x40,
    CFA_OFFSET = 0x80,
    CFA_RESTORE = 0xc0,
    CFA_OPERAND = 0x3f,
};

enum {
    OP_DEREF = 0x06,
    OP_FP_PLUS = 0x70 + REGISTER_FP,
};

struct bytes {
    const uint8_t *at, *end;
};

struct common {
    uint64_t code_unit;
    int64_t data_unit;
    size_t address_size;
    struct bytes instructions;
};

struct place {
    enum {
        UNCHANGED,
        UNDEFINED,
        AT_CFA, /* plus the offset */
        AT_FP,
        ELSEWHERE,
    } where;
    int64_t offset;
};

struct row {
    uint64_t cfa_register;
    int64_t cfa_offset;
    bool cfa_is_stored; /* at that address */
    struct place fp, sp, return_address;
};

static struct bytes take(struct bytes *bytes, size_t size)
{
    const uint8_t *start = bytes->at;
    bytes->at = size < (size_t)(bytes->end - start) ? start + size : bytes->end;
    return (struct bytes){start, bytes->at};
}

static uint64_t take_fixed(struct bytes *bytes, size_t size)
{
    uint64_t value = 0;
    for (size_t i = 0; i < size && bytes->at < bytes->end; i++)
        value |= (uint64_t)*bytes->at++ << 8 * i;
    return value;
}

static uint64_t take_leb128(struct bytes *bytes, bool is_signed)
{
    uint64_t value = 0, byte = 0x80;
    unsigned shift = 0;
    for (; byte & 0x80 && shift < 63; shift += 7) {
        byte = take_fixed(bytes, 1);
        value |= (byte & 0x7f) << shift;
    }
    return is_signed && byte & 0x40 ? value | UINT64_MAX << shift : value;
}

static uint64_t take_unsigned(struct bytes *bytes)
{
    return take_leb128(bytes, false);
}

static int64_t take_signed(struct bytes *bytes)
{
    return (int64_t)take_leb128(bytes, true);
}

static struct bytes take_block(struct bytes *bytes)
{
    return take(bytes, take_unsigned(bytes));
}

/* Takes a pointer's encoding, and returns the pointer's size. 0 for the rare ones. */
static size_t take_encoding(struct bytes *bytes)
{
    static const uint8_t sizes[8] = {[0] = WORD, [3] = 4, [4] = 8};
    return sizes[take_fixed(bytes, 1) % LENGTH(sizes)];
}

/* What follows an entry's length. Empty for the 64-bit form. */
static struct bytes entry_at(const uint8_t *start)
{
    uint32_t length;
    memcpy(&length, start, sizeof length);
    start += sizeof length;
    return (struct bytes){start, start + (length == UINT32_MAX ? 0 : length)};
}

/* The last entry that starts at or before `address`. Empty if there is none. */
static struct bytes find_entry(const struct dl_phdr_info *module, uintptr_t address,
                               uintptr_t *start)
{
    static const uint8_t usual_form[] = {1, 0x1b, 0x03, 0x3b}; /* version 1, and all in 4 bytes */
    const Elf64_Phdr *segment = elf_segment(module, PT_GNU_EH_FRAME);
    const struct {
        uint8_t form[4];
        uint32_t entries, count;
        struct {
            int32_t start, entry; /* from the table */
        } rows[];
    } *table = segment ? (const void *)(module->dlpi_addr + segment->p_vaddr) : NULL;
    if (!table || memcmp(table->form, usual_form, sizeof usual_form) != 0)
        return (struct bytes){0};
    size_t low = 0, high = table->count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (table->rows[middle].start <= (intptr_t)(address - (uintptr_t)table))
            low = middle + 1;
        else
            high = middle;
    }
    if (!low)
        return (struct bytes){0};
    *start = (uintptr_t)table + (uintptr_t)table->rows[low - 1].start;
    return entry_at((const uint8_t *)table + table->rows[low - 1].entry);
}

static bool read_common(struct bytes entry, struct common *common)
{
    if (take_fixed(&entry, 4) != 0 || take_fixed(&entry, 1) != 1) /* its id and version */
        return false;
    const char *letter = (const char *)entry.at; /* each announces an item of `extras` */
    if (take_fixed(&entry, 1) != 'z')
        return false;
    while (take_fixed(&entry, 1))
        continue;
    common->code_unit = take_unsigned(&entry);
    common->data_unit = take_signed(&entry);
    common->address_size = WORD;
    if (take_fixed(&entry, 1) != REGISTER_RETURN)
        return false;
    struct bytes extras = take_block(&entry);
    common->instructions = entry;
    while (*++letter) {
        size_t size = take_encoding(&extras);
        if (*letter == 'R' && size)
            common->address_size = size;
        else if (*letter == 'P' && size)
            take(&extras, size);
        else if (*letter != 'L') /* such as S, for a signal's frame */
            return false;
    }
    return true;
}

static void set_place(struct row *row, uint64_t reg, struct place place)
{
    if (reg == REGISTER_FP)
        row->fp = place;
    else if (reg == REGISTER_SP)
        row->sp = place;
    else if (reg == REGISTER_RETURN)
        row->return_address = place;
}

static void restore_place(struct row *row, uint64_t reg, const struct row *first)
{
    set_place(row, reg,
              reg == REGISTER_FP   ? first->fp
              : reg == REGISTER_SP ? first->sp
                                   : first->return_address);
}

static struct place at_cfa(const struct common *common, uint64_t units)
{
    return (struct place){AT_CFA, (int64_t)(units * (uint64_t)common->data_unit)};
}

static struct place place_by_expression(struct bytes code)
{
    bool is_fp = take_fixed(&code, 1) == OP_FP_PLUS && !take_signed(&code) && code.at == code.end;
    return (struct place){is_fp ? AT_FP : ELSEWHERE, 0};
}

static bool set_cfa_by_expression(struct row *row, struct bytes code)
{
    bool from_fp = take_fixed(&code, 1) == OP_FP_PLUS;
    row->cfa_register = REGISTER_FP;
    row->cfa_offset = take_signed(&code);
    row->cfa_is_stored = true;
    return from_fp && take_fixed(&code, 1) == OP_DEREF && code.at == code.end;
}

/* Runs the instructions that describe a function's bytes up to `offset`. */
static bool run(struct bytes code, const struct common *common, uintptr_t offset, struct row *row)
{
    const struct row first = *row;
    struct row remembered[MOST_REMEMBERED];
    size_t depth = 0;
    for (uint64_t reached = 0, reg; code.at < code.end && reached <= offset;) {
        unsigned byte = *code.at++, operand = byte & CFA_OPERAND;
        switch (byte == operand ? byte : byte - operand) {
        case CFA_ADVANCE_LOC:
            reached += operand * common->code_unit;
            break;
        case CFA_ADVANCE_LOC1:
        case CFA_ADVANCE_LOC2:
        case CFA_ADVANCE_LOC4:
            reached += take_fixed(&code, 1U << (byte - CFA_ADVANCE_LOC1)) * common->code_unit;
            break;
        case CFA_OFFSET:
            set_place(row, operand, at_cfa(common, take_unsigned(&code)));
            break;
        case CFA_OFFSET_EXTENDED:
        case CFA_OFFSET_EXTENDED_SF:
            reg = take_unsigned(&code);
            set_place(row, reg, at_cfa(common, take_leb128(&code, byte == CFA_OFFSET_EXTENDED_SF)));
            break;
        case CFA_EXPRESSION:
            reg = take_unsigned(&code);
            set_place(row, reg, place_by_expression(take_block(&code)));
            break;
        case CFA_UNDEFINED:
            set_place(row, take_unsigned(&code), (struct place){UNDEFINED, 0});
            break;
        case CFA_RESTORE:
            restore_place(row, operand, &first);
            break;
        case CFA_RESTORE_EXTENDED:
            restore_place(row, take_unsigned(&code), &first);
            break;
        case CFA_DEF_CFA:
        case CFA_DEF_CFA_REGISTER:
            row->cfa_register = take_unsigned(&code);
            row->cfa_is_stored = false;
            if (byte == CFA_DEF_CFA)
                row->cfa_offset = (int64_t)take_unsigned(&code);
            break;
        case CFA_DEF_CFA_OFFSET:
            row->cfa_offset = (int64_t)take_unsigned(&code);
            break;
        case CFA_DEF_CFA_EXPRESSION:
            if (!set_cfa_by_expression(row, take_block(&code)))
                return false;
            break;
        case CFA_REMEMBER_STATE:
            if (depth == MOST_REMEMBERED)
                return false;
            remembered[depth++] = *row;
            break;
        case CFA_RESTORE_STATE:
            if (!depth)
                return false;
            *row = remembered[--depth];
            break;
        case CFA_GNU_ARGS_SIZE:
            take_unsigned(&code);
            break;
        case CFA_NEGATE_RA_STATE:
        case CFA_NOP:
            break;
        default:
            return false;
        }
    }
    return true;
}

static bool fits(int64_t offset)
{
    return offset % WORD == 0 && offset > -MOST_OFFSET && offset < MOST_OFFSET;
}

static bool is_below_cfa(struct place place)
{
    return place.where == AT_CFA && place.offset < 0 && fits(place.offset);
}

static enum rule_kind kind_of(const struct row *row)
{
    if (row->return_address.where == UNDEFINED)
        return RULE_OUTERMOST;
    if (!is_below_cfa(row->return_address) || row->sp.where != UNCHANGED || !fits(row->cfa_offset))
        return RULE_UNUSUAL;
    if (row->cfa_is_stored)
        return row->fp.where == AT_FP ? RULE_REALIGNED : RULE_UNUSUAL;
    if (row->fp.where != UNCHANGED && !is_below_cfa(row->fp))
        return RULE_UNUSUAL;
    return row->cfa_register == REGISTER_SP   ? RULE_FROM_SP
           : row->cfa_register == REGISTER_FP ? RULE_FROM_FP
                                              : RULE_UNUSUAL;
}

struct rule eh_frame_rule(const struct dl_phdr_info *module, uintptr_t address)
{
    const struct rule unusual = {.kind = RULE_UNUSUAL};
    uintptr_t start = 0;
    struct common common;
    struct bytes entry = find_entry(module, address, &start);
    const uint8_t *origin = entry.at;
    uint64_t distance = take_fixed(&entry, 4);
    if (!distance || !read_common(entry_at(origin - distance), &common))
        return unusual;
    take(&entry, common.address_size); /* the start again */
    if (address - start >= take_fixed(&entry, common.address_size))
        return unusual;
    take_block(&entry); /* for exceptions */

    struct row row = {0};
    if (!run(common.instructions, &common, UINTPTR_MAX, &row) ||
        !run(entry, &common, address - start, &row))
        return unusual;
    return (struct rule){kind_of(&row), row.cfa_offset / WORD, row.return_address.offset / WORD,
                         row.fp.offset / WORD};
}
