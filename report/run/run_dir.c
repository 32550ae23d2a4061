#include "run/run_dir.h"

#include "base/printable.h"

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
#define PRIVATE_PREFIX "gpushim-new." /* inside the directory that its captures will move to */

static char *make_temporary_in(const char *parent, const char *prefix)
{
    char *real = parent ? realpath(parent, NULL) : NULL;
    if (!real)
        return NULL;
    char *path = compose("%s/%sXXXXXX", real, prefix);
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
        path = make_temporary_in(parents[i], TEMPORARY_PREFIX);
    return path;
}

/* As mkdir -p does. Returns a copy of the path, or NULL with errno set. */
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

static char *open_path;

/* If the tool runs out of memory, the run need not be repeated. */
__attribute__((destructor)) static void name_stranded(void)
{
    if (open_path)
        fprintf(stderr, "gpushim: the captures are kept in %s\n", open_path);
}

static void watch(const char *path)
{
    char *word = path ? printable_word(path) : NULL;
    free(open_path);
    open_path = word;
}

void run_dir_open(struct run_dir *dir, const char *output)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    dir->start_ns = nanoseconds_of(now);
    dir->temporary = !*output;
    dir->move_to = NULL;
    dir->path = *output ? make_kept(output) : make_temporary();
}

bool run_dir_open_private(struct run_dir *dir, const char *output)
{
    if (*output)
        free(make_kept(output));
    *dir = (struct run_dir){
        .path = *output ? make_temporary_in(output, PRIVATE_PREFIX) : make_temporary(),
        .temporary = true,
        .move_to = *output ? output : NULL,
    };
    if (!dir->path)
        complain("cannot keep captures in %s: %s", *output ? output : "TMPDIR, /tmp or /dev/shm",
                 strerror(errno));
    watch(dir->path);
    return dir->path;
}

/* Returns whether all were moved. */
static bool move_captures(const struct run_dir *dir)
{
    strings paths = {0};
    bool moved = true;
    capture_list(dir->path, &paths);
    for (size_t i = 0; moved && i < paths.count; i++) {
        char *target = compose("%s/%s", dir->move_to, base_name(paths.items[i]));
        moved = !rename(paths.items[i], target);
        if (!moved)
            complain("cannot move the captures out of %s: %s", dir->path, strerror(errno));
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

bool run_dir_close(struct run_dir *dir)
{
    bool moved = !dir->move_to || move_captures(dir);
    if (dir->path && dir->temporary && moved)
        nftw(dir->path, remove_entry, 4, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
    free(dir->path);
    watch(NULL);
    return moved;
}

bool run_dir_owns(const struct run_dir *dir, const struct capture_header *header)
{
    return dir->temporary || header->start_ns >= dir->start_ns;
}

bool run_dir_has_ended(const struct capture_header *header)
{
    char host[sizeof header->host] = "";
    gethostname(host, sizeof host - 1);
    return header->state == CAPTURE_EXITED ||
           (!strcmp(host, header->host) && kill((pid_t)header->pid, 0) && errno == ESRCH);
}

char *run_dir_kept_name(const char *output)
{
    char *path = copy(output);
    for (char *slash; (slash = strrchr(path, '/')) && starts_with(slash + 1, PRIVATE_PREFIX);)
        *slash = '\0';
    bool kept = *path && !starts_with(base_name(path), TEMPORARY_PREFIX);
    char *word = kept ? printable_word(path) : NULL;
    free(path);
    return word;
}
