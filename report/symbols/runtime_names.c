#include "symbols/runtime_names.h"

#include "base/util.h"

#include <ctype.h>
#include <dwarf.h>
#include <gelf.h>
#include <string.h>

enum {
    MAX_FUNCTION = 4096, /* the entry points take about 500 bytes */
    MAX_NAME = 100,
    /* A program may spell "cudaMalloc" too. The runtime's own names lie together, in hundreds. */
    LEAST_NEIGHBOURS = 64,
};

/* A segment's bytes, and where an address lies in them. */
struct place {
    const char *start, *at, *end;
};

static bool find_place(Elf *elf, uint64_t address, struct place *place)
{
    size_t size;
    const char *file = elf_rawfile(elf, &size);
    GElf_Phdr segment;
    for (int i = 0; file && gelf_getphdr(elf, i, &segment); i++) {
        if (segment.p_type != PT_LOAD || address - segment.p_vaddr >= segment.p_filesz ||
            segment.p_offset > size || segment.p_filesz > size - segment.p_offset)
            continue;
        const char *start = file + segment.p_offset;
        *place =
            (struct place){start, start + (address - segment.p_vaddr), start + segment.p_filesz};
        return true;
    }
    return false;
}

static int32_t word_at(const char *bytes)
{
    int32_t word;
    memcpy(&word, bytes, sizeof word);
    return word;
}

/* Finds where the function starts and the next one does, in the sorted table of .eh_frame_hdr.
 * libdw gives only the range of one unwinding rule. */
static bool find_function(Elf *elf, uint64_t address, uint64_t *start, uint64_t *end)
{
    static const char usual[] = {1, DW_EH_PE_pcrel | DW_EH_PE_sdata4, DW_EH_PE_udata4,
                                 DW_EH_PE_datarel | DW_EH_PE_sdata4};
    enum {
        COUNT_AT = 8,
        TABLE_AT = 12,
        ROW = 8,
    };
    GElf_Phdr header;
    struct place place;
    for (int i = 0; !gelf_getphdr(elf, i, &header) || header.p_type != PT_GNU_EH_FRAME; i++) {
        if (!gelf_getphdr(elf, i, &header))
            return false;
    }
    if (!find_place(elf, header.p_vaddr, &place) || place.end - place.at < TABLE_AT + 2 * ROW ||
        memcmp(place.at, usual, sizeof usual) != 0)
        return false;
    const char *table = place.at + TABLE_AT;
    size_t count = (uint32_t)word_at(place.at + COUNT_AT), row = 0;
    if (count > (size_t)(place.end - table) / ROW)
        return false;
    for (size_t left = count; left > 1; left -= left / 2)
        row += header.p_vaddr + word_at(table + (row + left / 2) * ROW) <= address ? left / 2 : 0;
    if (row + 1 >= count)
        return false;
    *start = header.p_vaddr + word_at(table + row * ROW);
    *end = header.p_vaddr + word_at(table + (row + 1) * ROW);
    return *start <= address && address < *end;
}

/* The names of errors lie together too, and a program's copy of one may be merged with them. */
static bool is_name(const char *text, const char *end)
{
    size_t room = end - text < MAX_NAME ? (size_t)(end - text) : MAX_NAME;
    size_t length = strnlen(text, room);
    if (length == room || !starts_with(text, "cuda") || !isupper((unsigned char)text[4]) ||
        starts_with(text, "cudaError"))
        return false;
    while (isalnum((unsigned char)*text) || *text == '_')
        text++;
    return !*text;
}

/* Counts the names in the kilobytes around the place. */
static bool is_among_names(struct place place)
{
    const ptrdiff_t reach = 3072;
    const char *at = place.at - place.start > reach ? place.at - reach : place.start;
    unsigned count = 0;
    for (at++; at < place.end && at - place.at < reach; at++)
        count += !at[-1] && is_name(at, place.end);
    return count >= LEAST_NEIGHBOURS;
}

/* The address that the instruction at `pc` computes, or 0. On x86-64 that is a lea from rip. */
static uint64_t x86_address(const char *code, uint64_t pc)
{
    const uint8_t *bytes = (const uint8_t *)code;
    bool is_lea = (bytes[0] & 0xfb) == 0x48 && bytes[1] == 0x8d && (bytes[2] & 0xc7) == 0x05;
    return is_lea ? pc + 7 + word_at(code + 3) : 0;
}

/* On AArch64 it is an adrp and one or two adds or subs, which `registers` follows. */
static uint64_t arm_address(const char *code, uint64_t pc, uint64_t registers[32])
{
    uint32_t word = (uint32_t)word_at(code), to = word & 31, from = word >> 5 & 31;
    if ((word & 0x9f000000) == 0x90000000) {
        int64_t pages = (int32_t)((word << 8 & 0xffffe000) | (word >> 18 & 0x1800)) / 2048;
        registers[to] = (pc & ~UINT64_C(0xfff)) + (uint64_t)pages * 4096;
    } else if ((word & 0xbf800000) == 0x91000000) {
        uint64_t added = (uint64_t)(word >> 10 & 0xfff) << (word >> 22 & 1 ? 12 : 0);
        added = word >> 30 & 1 ? -added : added;
        return registers[to] = registers[from] ? registers[from] + added : 0;
    }
    return 0;
}

const char *runtime_name_at(Elf *elf, uint64_t address)
{
    GElf_Ehdr header;
    uint64_t start, end, registers[32] = {0};
    struct place code, text, name = {0};
    if (!gelf_getehdr(elf, &header) || !find_function(elf, address, &start, &end) ||
        end - start > MAX_FUNCTION || !find_place(elf, start, &code) ||
        end - start > (size_t)(code.end - code.at))
        return NULL;

    /* The last one counts: AArch64 code first loads an anchor, which may be another's name. */
    bool is_arm = header.e_machine == EM_AARCH64;
    for (uint64_t pc = start; pc + 8 <= end; pc += is_arm ? 4 : 1) {
        const char *at = code.at + (pc - start);
        uint64_t target = is_arm ? arm_address(at, pc, registers) : x86_address(at, pc);
        if (target && find_place(elf, target, &text) && is_name(text.at, text.end))
            name = text;
    }
    return name.at && is_among_names(name) ? name.at : NULL;
}
