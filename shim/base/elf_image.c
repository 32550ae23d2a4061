#include "base/elf_image.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

const Elf64_Phdr *elf_segment(const struct dl_phdr_info *module, Elf64_Word type)
{
    for (int i = 0; i < module->dlpi_phnum; i++) {
        if (module->dlpi_phdr[i].p_type == type)
            return &module->dlpi_phdr[i];
    }
    return NULL;
}

static uintptr_t dynamic_value(const struct dl_phdr_info *module, Elf64_Sxword tag)
{
    const Elf64_Phdr *segment = elf_segment(module, PT_DYNAMIC);
    if (!segment)
        return 0;
    const Elf64_Dyn *entry = (const Elf64_Dyn *)(module->dlpi_addr + segment->p_vaddr);
    while (entry->d_tag != DT_NULL && entry->d_tag != tag)
        entry++;
    return entry->d_tag == tag ? entry->d_un.d_val : 0;
}

/* The loader relocates these in place, except where the section is read-only, as in the vDSO. */
static const void *dynamic_pointer(const struct dl_phdr_info *module, Elf64_Sxword tag)
{
    uintptr_t value = dynamic_value(module, tag);
    return (const void *)(value && value < module->dlpi_addr ? value + module->dlpi_addr : value);
}

/* ELF records no count, but the last chain of the hash table ends at the last symbol. */
static size_t count_symbols(const struct dl_phdr_info *module)
{
    const uint32_t *table = dynamic_pointer(module, DT_HASH);
    if (table)
        return table[1];
    table = dynamic_pointer(module, DT_GNU_HASH);
    if (!table)
        return 0;
    uint32_t bucket_count = table[0], first_hashed = table[1], last = 0;
    const uint32_t *buckets = table + 4 + 2 * (size_t)table[2], *chains = buckets + bucket_count;
    for (uint32_t i = 0; i < bucket_count; i++)
        last = buckets[i] > last ? buckets[i] : last;
    if (last < first_hashed)
        return first_hashed;
    while (!(chains[last - first_hashed] & 1))
        last++;
    return (size_t)last + 1;
}

struct relocations {
    const Elf64_Rela *first;
    size_t count;
};

static struct relocations relocations(const struct dl_phdr_info *module, bool calls)
{
    const Elf64_Rela *first = dynamic_pointer(module, calls ? DT_JMPREL : DT_RELA);
    size_t size = first ? dynamic_value(module, calls ? DT_PLTRELSZ : DT_RELASZ) : 0;
    return (struct relocations){first, size / sizeof *first};
}

struct elf_symbols elf_symbols(const struct dl_phdr_info *module)
{
    struct elf_symbols table = {dynamic_pointer(module, DT_SYMTAB),
                                dynamic_pointer(module, DT_STRTAB), count_symbols(module)};
    /* A module that exports nothing has an empty hash table, which says nothing of its imports. */
    for (int calls = 0, empty = table.count <= 1; empty && calls < 2; calls++) {
        struct relocations list = relocations(module, calls);
        for (size_t i = 0; i < list.count; i++) {
            if (ELF64_R_SYM(list.first[i].r_info) >= table.count)
                table.count = ELF64_R_SYM(list.first[i].r_info) + 1;
        }
    }
    if (!table.symbols || !table.names)
        table.count = 0;
    return table;
}

void *elf_export(const struct dl_phdr_info *module, const char *name)
{
    struct elf_symbols table = elf_symbols(module);
    for (size_t i = 0; i < table.count; i++) {
        const Elf64_Sym *symbol = &table.symbols[i];
        if (symbol->st_shndx != SHN_UNDEF && !strcmp(table.names + symbol->st_name, name))
            return (void *)(module->dlpi_addr + symbol->st_value);
    }
    return NULL;
}

size_t elf_build_id(const struct dl_phdr_info *module, uint8_t *id, size_t room)
{
    for (int i = 0; i < module->dlpi_phnum; i++) {
        const Elf64_Phdr *segment = &module->dlpi_phdr[i];
        if (segment->p_type != PT_NOTE)
            continue;
        const char *notes = (const char *)(module->dlpi_addr + segment->p_vaddr);
        size_t pad = segment->p_align == 8 ? 7 : 3;
        for (size_t at = 0; at + sizeof(Elf64_Nhdr) <= segment->p_memsz;) {
            const Elf64_Nhdr *note = (const Elf64_Nhdr *)(notes + at);
            size_t content = (at + sizeof *note + note->n_namesz + pad) & ~pad;
            if (note->n_type == NT_GNU_BUILD_ID && note->n_namesz == 4 && note->n_descsz <= room &&
                content + note->n_descsz <= segment->p_memsz && !memcmp(note + 1, "GNU", 4)) {
                memcpy(id, notes + content, note->n_descsz);
                return note->n_descsz;
            }
            at = (content + note->n_descsz + pad) & ~pad;
        }
    }
    return 0;
}

static bool write_slot(const struct dl_phdr_info *module, uintptr_t slot, void *value)
{
    uintptr_t page_size = (uintptr_t)sysconf(_SC_PAGESIZE), page = slot & ~(page_size - 1);
    const Elf64_Phdr *relro = elf_segment(module, PT_GNU_RELRO);
    uintptr_t start = relro ? module->dlpi_addr + relro->p_vaddr : 0;
    bool sealed = relro && slot >= start && page + page_size <= start + relro->p_memsz;
    if (sealed && mprotect((void *)page, page_size, PROT_READ | PROT_WRITE) != 0)
        return false;
    *(void **)slot = value;
    if (sealed)
        mprotect((void *)page, page_size, PROT_READ);
    return true;
}

bool elf_rebind(const struct dl_phdr_info *module, elf_chooser *replacement_for, void *data)
{
    struct elf_symbols table = elf_symbols(module);
    for (int calls = 0; table.count && calls < 2; calls++) {
        struct relocations list = relocations(module, calls);
        for (const Elf64_Rela *entry = list.first; entry < list.first + list.count; entry++) {
            const Elf64_Sym *symbol = &table.symbols[ELF64_R_SYM(entry->r_info)];
            uintptr_t slot = module->dlpi_addr + entry->r_offset;
            const void *import = symbol->st_shndx == SHN_UNDEF ? (const void *)slot : NULL;
            void *replacement = replacement_for(table.names + symbol->st_name, import, data);
            if (replacement && !write_slot(module, slot, replacement))
                return false;
        }
    }
    return true;
}

struct redirection {
    const char *name;
    void *replacement;
};

static void *replacement_if_named(const char *name, const void *import, void *data)
{
    (void)import;
    const struct redirection *redirection = data;
    return strcmp(name, redirection->name) ? NULL : redirection->replacement;
}

bool elf_redirect(const struct dl_phdr_info *module, const char *name, void *replacement)
{
    return elf_rebind(module, replacement_if_named, &(struct redirection){name, replacement});
}
