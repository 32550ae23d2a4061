#include "doctor/binary.h"

#include "base/pattern.h"

#include <elfutils/libdwfl.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void read_interpreter(struct binary *binary, Elf *elf)
{
    size_t size;
    const char *bytes = elf_rawfile(elf, &size);
    GElf_Phdr segment;
    for (int i = 0; bytes && !binary->interpreter && gelf_getphdr(elf, i, &segment); i++) {
        if (segment.p_type == PT_INTERP && segment.p_offset < size)
            binary->interpreter = must(strndup(bytes + segment.p_offset, size - segment.p_offset));
    }
}

static void add_name(strings *list, Elf *elf, size_t table, size_t index)
{
    const char *name = elf_strptr(elf, table, index);
    if (name)
        PUSH(*list, copy(name));
}

static void read_section(struct binary *binary, Elf *elf, Elf_Scn *section)
{
    GElf_Shdr header;
    if (!gelf_getshdr(section, &header))
        return;
    binary->has_names |= header.sh_type == SHT_SYMTAB;
    if (header.sh_type == SHT_DYNAMIC) {
        GElf_Dyn entry;
        for (int i = 0; gelf_getdyn(elf_getdata(section, NULL), i, &entry); i++) {
            if (entry.d_tag == DT_NEEDED)
                add_name(&binary->needed, elf, header.sh_link, entry.d_un.d_val);
        }
    } else if (header.sh_type == SHT_DYNSYM) {
        GElf_Sym symbol;
        for (int i = 0; gelf_getsym(elf_getdata(section, NULL), i, &symbol); i++) {
            if (symbol.st_shndx != SHN_UNDEF && GELF_ST_TYPE(symbol.st_info) == STT_FUNC)
                add_name(&binary->exports, elf, header.sh_link, symbol.st_name);
        }
    }
}

/* libdwfl looks for separate debug files in the same places as it does for a report. */
static void read_debug_information(struct binary *binary, const char *path)
{
    static const Dwfl_Callbacks callbacks = {
        .find_elf = dwfl_build_id_find_elf,
        .find_debuginfo = dwfl_standard_find_debuginfo,
        .section_address = dwfl_offline_section_address,
    };
    unsetenv("DEBUGINFOD_URLS");
    Dwfl *dwfl = must(dwfl_begin(&callbacks));
    Dwfl_Module *module = dwfl_report_elf(dwfl, path, path, -1, 0, true);
    dwfl_report_end(dwfl, NULL, NULL);
    if (module) {
        const unsigned char *id;
        Dwarf_Addr address;
        binary->has_lines = dwfl_module_getdwarf(module, &address) != NULL;
        binary->has_build_id = dwfl_module_build_id(module, &id, &address) > 0;
    }
    dwfl_end(dwfl);
}

const char *binary_read(struct binary *binary, const char *path)
{
    *binary = (struct binary){0};
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return "cannot be read";
    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
    GElf_Ehdr header;
    GElf_Phdr segment;
    bool valid = gelf_getehdr(elf, &header) && gelf_getphdr(elf, 0, &segment);
    if (valid) {
        binary->machine = header.e_machine;
        binary->bits = header.e_ident[EI_CLASS] == ELFCLASS64 ? 64 : 32;
        binary->runnable = header.e_entry && (header.e_type == ET_EXEC || header.e_type == ET_DYN);
        read_interpreter(binary, elf);
        for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
            read_section(binary, elf, section);
        read_debug_information(binary, path);
    }
    elf_end(elf);
    close(fd);
    return valid ? NULL : "is not a whole ELF program or library";
}

void binary_free(struct binary *binary)
{
    free(binary->interpreter);
    strings_free(&binary->needed);
    strings_free(&binary->exports);
}

const char *binary_find(const strings *items, const char *const *patterns)
{
    for (; *patterns; patterns++) {
        for (size_t i = 0; i < items->count; i++) {
            if (pattern_matches(*patterns, items->items[i]))
                return items->items[i];
        }
    }
    return NULL;
}
