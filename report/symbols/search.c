#include "symbols/search.h"

#include "base/complain.h"

#include <elfutils/libdwelf.h>
#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static strings roots, files;

static bool is_directory(const char *path)
{
    struct stat status;
    if (stat(path, &status))
        return false;
    errno = ENOTDIR;
    return S_ISDIR(status.st_mode);
}

bool search_add(const char *directories)
{
    if (is_directory(directories)) {
        PUSH(roots, copy(directories));
        return true;
    }
    char *list = copy(directories), *rest = list;
    bool sound = true;
    for (const char *item; sound && (item = strsep(&rest, ":"));) {
        if (is_directory(item))
            PUSH(roots, copy(item));
        else if (*item)
            sound = !complain("--search-path %s: %s", item, strerror(errno));
    }
    free(list);
    return sound;
}

static int by_name(const FTSENT **a, const FTSENT **b)
{
    return strcmp((*a)->fts_name, (*b)->fts_name);
}

static void list_files(char *root)
{
    FTS *walk =
        fts_open((char *[]){root, NULL}, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, by_name);
    for (const FTSENT *entry; walk && (entry = fts_read(walk));) {
        if (entry->fts_info == FTS_F || entry->fts_info == FTS_SL)
            PUSH(files, copy(entry->fts_path));
    }
    if (walk)
        fts_close(walk);
}

bool elf_has_dwarf(Elf *elf)
{
    size_t names;
    GElf_Shdr header;
    if (!elf || elf_getshdrstrndx(elf, &names))
        return false;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        const char *name =
            gelf_getshdr(section, &header) ? elf_strptr(elf, names, header.sh_name) : NULL;
        if (name && ends_with(name, "debug_info") && header.sh_type != SHT_NOBITS)
            return true;
    }
    return false;
}

static bool fits(const char *path, const struct module *module, bool with_dwarf)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return false;
    errno = 0;
    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
    const void *id = NULL;
    ssize_t size = elf ? dwelf_elf_gnu_build_id(elf, &id) : 0;
    bool fit = size > 0 && module_has_id(module, id, size) && (!with_dwarf || elf_has_dwarf(elf));
    check_memory();
    elf_end(elf);
    close(fd);
    return fit;
}

const char *search_find(const struct module *module, bool with_dwarf)
{
    /* Only a build id can prove that a file is the one that ran. */
    if (!module->build_id_size)
        return NULL;
    static size_t listed;
    for (; listed < roots.count; listed++)
        list_files(roots.items[listed]);

    /* Whole binaries come before debug files. A module's key starts with its build id in hex. */
    const char *name = base_name(module->file), *id = module->key, *found = NULL;
    int rest = 2 * module->build_id_size - 2;
    char *endings[] = {
        compose("/%s", name),
        compose("/.build-id/%.2s/%.*s", id, rest, id + 2),
        compose("/%s.debug", name),
        compose("/.build-id/%.2s/%.*s.debug", id, rest, id + 2),
    };
    for (size_t i = 0; i < LENGTH(endings); i++) {
        for (size_t j = 0; !found && j < files.count; j++) {
            if (ends_with(files.items[j], endings[i]) && fits(files.items[j], module, with_dwarf))
                found = files.items[j];
        }
        free(endings[i]);
    }
    return found;
}
