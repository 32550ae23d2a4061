#include "run/live.h"

#include "model/merge.h"
#include "run/gpu_memory.h"
#include "run/instant.h"
#include "run/proc.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

struct target {
    pid_t pid;
    char *problem;
};

/* Its number in its own pid namespace, which is the last on that line. */
static long own_pid(pid_t pid)
{
    FILE *file = proc_open(pid, "status");
    long own = pid;
    char *line = NULL;
    for (size_t size = 0; file && getline(&line, &size, file) > 0;) {
        if (starts_with(line, "NSpid:\t"))
            own = strtol(strrchr(line, '\t'), NULL, 10);
    }
    free(line);
    if (file)
        fclose(file);
    return own;
}

static bool links_to(const char *link, const char *name)
{
    char found[PATH_MAX];
    ssize_t length = readlink(link, found, sizeof found);
    return length == (ssize_t)strlen(name) && !memcmp(found, name, length);
}

/* Names must come from the binaries that run, which may lie in a container, or for the program
 * itself may have been replaced by a newer build. */
static void locate_binaries(struct model *model, const struct capture *capture, pid_t pid)
{
    for (size_t i = 0; i < capture->modules.count; i++) {
        const struct capture_module *record = capture->modules.items[i];
        struct module *module = modules_get(&model->modules, record, capture->header->start_ns);
        char *program = compose("/proc/%d/exe", pid), *gone = compose("%s (deleted)", record->path);
        char *path =
            links_to(program, gone) ? copy(program) : compose("/proc/%d/root%s", pid, record->path);
        struct stat theirs, ours;
        /* The plain path is better where it serves, since separate debug files are found by it. */
        if (!module->opened && !stat(path, &theirs) &&
            (stat(module->file, &ours) || ours.st_ino != theirs.st_ino ||
             ours.st_dev != theirs.st_dev)) {
            free(module->file);
            module->file = copy(path);
        }
        free(path);
        free(gone);
        free(program);
    }
}

static bool is_loaded(const struct model *model, const struct capture_header *header)
{
    for (size_t i = 0; i < model->processes.count; i++) {
        if (model->processes.items[i].start_ns == header->start_ns)
            return true;
    }
    return false;
}

/* A forked child still has its parent's capture mapped. */
static bool is_own_header(pid_t pid, int fd, uint64_t start)
{
    struct capture_header header;
    return pread(fd, &header, sizeof header, (off_t)start) == sizeof header &&
           !memcmp(header.magic, CAPTURE_MAGIC, sizeof header.magic) && header.pid == own_pid(pid);
}

static bool take(struct model *model, struct target *target, int fd, uint64_t start)
{
    if (!is_own_header(target->pid, fd, start))
        return false;
    struct capture capture;
    free(target->problem);
    target->problem = instant_read(&capture, fd, start);
    if (!target->problem) {
        /* In its container, each service may be process 1. */
        ((struct capture_header *)capture.buffer)->pid = target->pid;
        if (!is_loaded(model, capture.header)) {
            void *readings = gpu_memory_refresh(&capture, target->pid);
            locate_binaries(model, &capture, target->pid);
            capture.seen_running = true;
            model_add(model, &capture);
            free(readings);
        }
    }
    capture_free(&capture);
    return !target->problem;
}

/* By its path, or by the descriptor that the library keeps of a capture in memory. */
static int open_mapped_file(pid_t pid, const char *name)
{
    char *path = compose("/proc/%d/root%s", pid, name), *pattern = compose("/proc/%d/fd/*", pid);
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    glob_t links;
    if (fd < 0 && !glob(pattern, GLOB_NOSORT, NULL, &links)) {
        for (size_t i = 0; fd < 0 && i < links.gl_pathc; i++) {
            if (links_to(links.gl_pathv[i], name))
                fd = open(links.gl_pathv[i], O_RDONLY | O_CLOEXEC | O_NONBLOCK);
        }
        globfree(&links);
    }
    free(pattern);
    free(path);
    return fd;
}

/* Memory comes last, since only reading that needs the right to trace the process. */
static bool take_mapping(struct model *model, struct target *target, const char *name,
                         uint64_t address)
{
    int file = open_mapped_file(target->pid, name);
    char *memory = compose("/proc/%d/mem", target->pid);
    int fd = file >= 0 ? file : open(memory, O_RDONLY | O_CLOEXEC);
    if (fd < 0 && !target->problem)
        target->problem = compose("its capture was closed or deleted, and reading its memory needs "
                                  "the right to trace it (%s): start it with GPUSHIM_OUTPUT=DIR",
                                  strerror(errno));
    bool taken = fd >= 0 && take(model, target, fd, file >= 0 ? 0 : address);
    if (fd >= 0)
        close(fd);
    free(memory);
    return taken;
}

/* Each line is "START-END ACCESS OFFSET DEVICE INODE NAME". A zombie has none. */
static enum live_outcome search(struct model *model, struct target *target, FILE *maps)
{
    enum live_outcome outcome = LIVE_GONE;
    char *line = NULL;
    for (size_t size = 0; outcome != LIVE_FOUND && getline(&line, &size, maps) > 0;) {
        line[strcspn(line, "\n")] = '\0';
        const char *name = line + strcspn(line, "/");
        if (starts_with(base_name(name), "libgpushim"))
            outcome = LIVE_NO_CAPTURE;
        else if (outcome == LIVE_GONE)
            outcome = LIVE_NO_LIBRARY;
        if (starts_with(line + strcspn(line, " "), " rw-s ") &&
            strstr(base_name(name), CAPTURE_SUFFIX) &&
            take_mapping(model, target, name, strtoull(line, NULL, 16)))
            outcome = LIVE_FOUND;
    }
    free(line);
    return target->problem ? LIVE_UNREADABLE : outcome;
}

/* Sets `problem` only if it is still NULL. */
static enum live_outcome load_one(struct model *model, pid_t pid, char **problem)
{
    struct target target = {pid, NULL};
    enum live_outcome outcome = LIVE_GONE;
    FILE *maps = proc_open(pid, "maps");
    if (maps) {
        outcome = search(model, &target, maps);
        fclose(maps);
    } else if (errno != ENOENT && errno != ESRCH) {
        outcome = LIVE_UNREADABLE;
        target.problem = compose("%s; is it another user's?", strerror(errno));
    }
    if (outcome == LIVE_UNREADABLE && !*problem)
        *problem = compose("cannot read process %d: %s", pid, target.problem);
    free(target.problem);
    return outcome;
}

static bool descends_from(pid_t pid, pid_t ancestor)
{
    for (struct proc_status status; pid != ancestor && proc_read_status(pid, &status);)
        pid = status.parent;
    return pid == ancestor;
}

enum live_outcome live_load(struct model *model, pid_t pid, char **problem)
{
    *problem = NULL;
    enum live_outcome best = load_one(model, pid, problem);
    pid_list all = best == LIVE_GONE ? (pid_list){0} : proc_list();
    for (size_t i = 0; i < all.count; i++) {
        pid_t other = all.items[i];
        if (other == pid || other == getpid() || !descends_from(other, pid))
            continue;
        enum live_outcome outcome = load_one(model, other, problem);
        best = outcome > best ? outcome : best;
    }
    free(all.items);
    return best;
}

char *live_explain(pid_t pid, enum live_outcome outcome, const char *problem)
{
    if (outcome == LIVE_GONE)
        return compose("no process %d is running", pid);
    if (outcome == LIVE_NO_LIBRARY)
        return compose("process %d does not have libgpushim.so loaded: start it with 'gpushim run'",
                       pid);
    if (outcome != LIVE_NO_CAPTURE)
        return copy(problem);
    struct rlimit file_size;
    if (!prlimit(pid, RLIMIT_FSIZE, NULL, &file_size) && file_size.rlim_cur < CAPTURE_MAX_BYTES)
        return compose("process %d has a ulimit -f under 256 MiB, so it can be read only if it is "
                       "started with GPUSHIM_OUTPUT=DIR and has called CUDA",
                       pid);
    return compose("process %d has made no CUDA call yet", pid);
}
