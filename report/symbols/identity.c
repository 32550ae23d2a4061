#include "symbols/identity.h"

#include "symbols/source.h"

#include <errno.h>
#include <stdio.h>

/* The executable segment around an address. */
struct code {
    const uint8_t *bytes;
    uint64_t start, end;
    unsigned machine;
};

enum call {
    CALL_NONE,
    CALL_DIRECT,
    CALL_INDIRECT,
};

enum {
    X86_DIRECT_SIZE = 5
};

static bool find_code(Elf *elf, uint64_t address, struct code *code)
{
    GElf_Ehdr header;
    GElf_Phdr segment;
    size_t size;
    const uint8_t *file = (const uint8_t *)elf_rawfile(elf, &size);
    if (!file || !gelf_getehdr(elf, &header))
        return false;
    for (int i = 0; gelf_getphdr(elf, i, &segment); i++) {
        if (segment.p_type != PT_LOAD || address - segment.p_vaddr >= segment.p_filesz)
            continue;
        *code = (struct code){file + segment.p_offset, segment.p_vaddr,
                              segment.p_vaddr + segment.p_filesz, header.e_machine};
        return segment.p_offset <= size && segment.p_filesz <= size - segment.p_offset;
    }
    return false;
}

/* On x86-64 some operand bytes are mistaken for calls. That only leaves gaps in the numbering. */
static enum call call_at(const struct code *code, uint64_t address)
{
    if (address < code->start || address >= code->end || code->end - address < X86_DIRECT_SIZE)
        return CALL_NONE;
    const uint8_t *bytes = code->bytes + (address - code->start);
    if (code->machine == EM_AARCH64) {
        uint32_t word;
        memcpy(&word, bytes, sizeof word);
        bool calls = word >> 26 == 0x25 || (word & 0xfffffc1f) == 0xd63f0000; /* bl, blr */
        return calls && address % 4 == 0 ? CALL_INDIRECT : CALL_NONE;
    }
    int32_t distance;
    memcpy(&distance, bytes + 1, sizeof distance);
    uint64_t target = address + X86_DIRECT_SIZE + distance;
    if (bytes[0] == 0xe8 && distance && target >= code->start && target < code->end)
        return CALL_DIRECT;
    return bytes[0] == 0xff && (bytes[1] & 0x38) == 0x10 ? CALL_INDIRECT : CALL_NONE;
}

static uint64_t hash_positions(const frames *list)
{
    uint64_t hash = 0;
    for (size_t i = 0; i < list->count; i++) {
        const struct frame *frame = &list->items[i];
        hash = hash_text(hash, frame->function);
        /* nvcc's own files have the compiler's pid in their names. */
        if (!frame->file || starts_with(base_name(frame->file), "tmpxft_"))
            continue;
        hash = hash_text(hash, base_name(frame->file));
        hash = hash_number(hash, (uint64_t)frame->line - frame->function_line);
        hash = hash_number(hash, frame->column);
    }
    return hash;
}

static int line_at(Dwarf_Die *unit, Dwarf_Addr address)
{
    int line;
    return dwarf_lineno(dwarf_getsrc_die(unit, address), &line) ? 0 : line;
}

static uint64_t positions_at(struct units *units, Dwarf_Addr address, const char *symbol)
{
    frames list = {0};
    source_frames(units, address, symbol, &list);
    uint64_t hash = hash_positions(&list);
    frames_free(&list);
    return hash;
}

/* Several calls in a function may share a line and column, as in a macro. Hashes in which of them
 * this one is. */
static uint64_t hash_ordinal(struct module *module, uint64_t offset, const char *symbol,
                             uint64_t positions)
{
    uint64_t bias = module->dwarf_bias, call = offset - 1 - bias, ordinal = 0;
    struct code code;
    Dwarf_Die unit, function;
    if (!find_code(module->elf, offset - 1, &code) ||
        !units_find(module->units, call, &unit, &function))
        return positions;
    bool direct = call_at(&code, offset - X86_DIRECT_SIZE) == CALL_DIRECT;
    int line = line_at(&unit, call);

    Dwarf_Addr base, start, end;
    for (ptrdiff_t next = 0; (next = dwarf_ranges(&function, next, &base, &start, &end)) > 0;) {
        for (uint64_t at = start; at < end && at <= call && at + bias >= code.start; at++) {
            if (call_at(&code, at + bias) == (direct ? CALL_DIRECT : CALL_INDIRECT) &&
                line_at(&unit, at) == line && positions_at(module->units, at, symbol) == positions)
                ordinal++;
        }
    }
    return hash_number(hash_number(positions, direct), ordinal);
}

uint64_t identity_of(struct module *module, const struct location *location,
                     const struct symbol *symbol)
{
    const struct frame *outermost = &location->frames.items[location->frames.count - 1];
    /* Updating libc must not change any site's id. */
    if (outermost->role == ROLE_SYSTEM)
        return 0;

    uint64_t hash;
    if (outermost->file)
        hash = hash_ordinal(module, location->offset, symbol ? symbol->name : NULL,
                            hash_positions(&location->frames));
    else if (symbol)
        hash = hash_number(hash_text(0, symbol->name), location->offset - symbol->start);
    else
        hash = hash_number(hash_text(0, module->name), location->offset);
    return hash_number(hash, symbol ? symbols_namesakes(module->symbols, symbol) : 0);
}

/* Hashes a line's text, and how many lines up to it have that text. Returns 0 if there is no such
 * line. */
static uint64_t hash_line(const char *path, int number)
{
    errno = 0;
    FILE *file = fopen(path, "re");
    VECTOR(uint64_t) lines = {0};
    char *text = NULL;
    for (size_t room = 0;
         file && lines.count < (size_t)number && getline(&text, &room, file) > 0;) {
        text[strcspn(text, "\r\n")] = '\0';
        PUSH(lines, hash_text(0, text + strspn(text, " \t")));
    }
    check_memory();
    uint64_t hash = 0;
    if (lines.count && lines.count == (size_t)number) {
        size_t alike = 0;
        for (size_t i = 0; i < lines.count; i++)
            alike += lines.items[i] == lines.items[number - 1];
        hash = hash_number(lines.items[number - 1], alike);
    }
    free(text);
    free(lines.items);
    if (file)
        fclose(file);
    return hash;
}

bool identity_needs_source(const char *function, uint32_t first_line)
{
    return !first_line || ends_with(function, ">"); /* <module>, <lambda> */
}

uint64_t identity_of_named(const struct frame *frame, const char *source)
{
    /* Julia numbers its closures from the top of the file. */
    const char *function = *frame->function == '#' ? "#" : frame->function;
    uint64_t hash = hash_text(hash_text(0, function), frame->module->name);
    if (!identity_needs_source(frame->function, frame->function_line))
        return hash_number(hash, (uint64_t)frame->line - frame->function_line);
    uint64_t text = source ? hash_line(source, frame->line) : 0;
    return hash_number(hash, text ? text : (uint64_t)frame->line);
}
