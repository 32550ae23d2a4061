#include "workspace.h"

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define TEMPORARY_PREFIX "gpushim-run."

static char *make_temporary(void)
{
    const char *parents[] = {getenv("TMPDIR"), "/tmp", "/dev/shm"};
    for (size_t i = 0; i < LENGTH(parents); i++) {
        char *parent = parents[i] ? realpath(parents[i], NULL) : NULL;
        if (!parent)
            continue;
        char *path = compose("%s/" TEMPORARY_PREFIX "XXXXXX", parent);
        free(parent);
        if (mkdtemp(path))
            return path;
        free(path);
    }
    return NULL;
}

/* If this fails, the library says why. */
static char *make_kept(const char *output)
{
    char *path = copy(output);
    for (char *slash = path; (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        mkdir(path, 0777);
    }
    mkdir(path, 0777);
    if (!access(path, R_OK | W_OK | X_OK))
        return path;
    free(path);
    return NULL;
}

void workspace_open(struct workspace *workspace, const char *output)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    workspace->start_ns = (uint64_t)now.tv_sec * 1000000000 + now.tv_nsec;
    workspace->temporary = !*output;
    workspace->path = *output ? make_kept(output) : make_temporary();
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    (void)status, (void)type, (void)walk;
    remove(path);
    return 0;
}

void workspace_close(struct workspace *workspace)
{
    if (workspace->path && workspace->temporary)
        nftw(workspace->path, remove_entry, 4, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
    free(workspace->path);
}

bool workspace_owns(const struct workspace *workspace, const struct capture_header *header)
{
    return workspace->temporary || header->start_ns >= workspace->start_ns;
}

bool workspace_is_kept(const char *output)
{
    return *output && !starts_with(base_name(output), TEMPORARY_PREFIX);
}
