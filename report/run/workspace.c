#include "run/workspace.h"

#include "base/complain.h"

#include <errno.h>
#include <ftw.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define TEMPORARY_PREFIX "gpushim-run."

static char *make_temporary_in(const char *parent)
{
    char *real = parent ? realpath(parent, NULL) : NULL;
    if (!real)
        return NULL;
    char *path = compose("%s/" TEMPORARY_PREFIX "XXXXXX", real);
    free(real);
    if (mkdtemp(path))
        return path;
    free(path);
    return NULL;
}

static char *make_temporary(void)
{
    const char *parents[] = {getenv("TMPDIR"), "/tmp", "/dev/shm"};
    char *path = NULL;
    for (size_t i = 0; !path && i < LENGTH(parents); i++)
        path = make_temporary_in(parents[i]);
    return path;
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
    workspace->start_ns = nanoseconds_of(now);
    workspace->temporary = !*output;
    workspace->heir = NULL;
    workspace->path = *output ? make_kept(output) : make_temporary();
}

bool workspace_open_private(struct workspace *workspace, const char *output)
{
    if (*output)
        free(make_kept(output));
    *workspace = (struct workspace){
        .path = *output ? make_temporary_in(output) : make_temporary(),
        .temporary = true,
        .heir = *output ? output : NULL,
    };
    if (!workspace->path)
        complain("cannot keep captures in %s: %s", *output ? output : "TMPDIR, /tmp or /dev/shm",
                 strerror(errno));
    return workspace->path;
}

/* Returns whether all were moved. */
static bool bequeath(const struct workspace *workspace)
{
    strings paths = {0};
    bool moved = true;
    capture_list(workspace->path, &paths);
    for (size_t i = 0; moved && i < paths.count; i++) {
        char *target = compose("%s/%s", workspace->heir, base_name(paths.items[i]));
        moved = !rename(paths.items[i], target);
        if (!moved)
            complain("captures stay in %s: %s", workspace->path, strerror(errno));
        free(target);
    }
    strings_free(&paths);
    return moved;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    (void)status, (void)type, (void)walk;
    remove(path);
    return 0;
}

void workspace_close(struct workspace *workspace)
{
    if (workspace->path && workspace->temporary && (!workspace->heir || bequeath(workspace)))
        nftw(workspace->path, remove_entry, 4, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
    free(workspace->path);
}

bool workspace_owns(const struct workspace *workspace, const struct capture_header *header)
{
    return workspace->temporary || header->start_ns >= workspace->start_ns;
}

bool workspace_has_ended(const struct capture_header *header)
{
    char host[sizeof header->host] = "";
    gethostname(host, sizeof host - 1);
    return header->state == CAPTURE_EXITED ||
           (!strcmp(host, header->host) && kill((pid_t)header->pid, 0) && errno == ESRCH);
}

bool workspace_is_kept(const char *output)
{
    return *output && !starts_with(base_name(output), TEMPORARY_PREFIX);
}
