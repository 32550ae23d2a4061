#include "search.h"

#include <errno.h>
#include <fts.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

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

void search_candidates(const char *path, const char *build_id, strings *candidates)
{
    static size_t listed;
    for (; listed < roots.count; listed++)
        list_files(roots.items[listed]);

    const char *name = base_name(path), *rest = *build_id ? build_id + 2 : "";
    char *endings[] = {
        compose("/%s", name),
        compose("/.build-id/%.2s/%s", build_id, rest),
        compose("/%s.debug", name),
        compose("/.build-id/%.2s/%s.debug", build_id, rest),
    };
    for (size_t i = 0; i < LENGTH(endings); i++) {
        for (size_t j = 0; j < files.count; j++) {
            if (ends_with(files.items[j], endings[i]))
                PUSH(*candidates, copy(files.items[j]));
        }
        free(endings[i]);
    }
}
