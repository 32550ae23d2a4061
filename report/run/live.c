#include "run/live.h"

#include "model/merge.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

struct mapping {
    uint64_t start, end;
    char access[5];
    char *name; /* empty for anonymous memory */
};
typedef VECTOR(struct mapping) mappings;

struct target {
    pid_t pid;
    long own_pid; /* in its own pid namespace */
    int memory;   /* -1 until it is needed */
    char *problem;
};

static FILE *open_proc_file(pid_t pid, const char *name)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/%s", pid, name);
    return fopen(path, "re");
}

/* The last number on a line of the process's status, or `otherwise`. */
static long status_number(pid_t pid, const char *key, long otherwise)
{
    FILE *file = open_proc_file(pid, "status");
    if (!file)
        return otherwise;
    char *line = NULL;
    for (size_t size = 0; getline(&line, &size, file) > 0;) {
        const char *tab = strrchr(line, '\t');
        if (tab && starts_with(line, key))
            otherwise = strtol(tab, NULL, 10);
    }
    free(line);
    fclose(file);
    return otherwise;
}

/* "START-END ACCESS OFFSET DEVICE INODE NAME" */
static struct mapping parse_mapping(char *line)
{
    struct mapping mapping = {.start = strtoull(line, &line, 16)};
    mapping.end = strtoull(line + (*line == '-'), &line, 16);
    snprintf(mapping.access, sizeof mapping.access, "%s", line + strspn(line, " "));
    for (int field = 0; field < 4; field++) {
        line += strspn(line, " ");
        line += strcspn(line, " \n");
    }
    line += strspn(line, " ");
    mapping.name = must(strndup(line, strcspn(line, "\n")));
    return mapping;
}

static bool read_mappings(pid_t pid, mappings *list)
{
    FILE *file = open_proc_file(pid, "maps");
    if (!file)
        return false;
    char *line = NULL;
    for (size_t size = 0; getline(&line, &size, file) > 0;)
        PUSH(*list, parse_mapping(line));
    free(line);
    fclose(file);
    return true;
}

/* A forked child may still have its parent's capture mapped. */
static bool is_own_header(const struct target *target, int fd, uint64_t start)
{
    struct capture_header header;
    return pread(fd, &header, sizeof header, (off_t)start) == sizeof header &&
           !memcmp(header.magic, CAPTURE_MAGIC, sizeof header.magic) &&
           header.pid == target->own_pid;
}

static bool take(struct model *model, struct target *target, int fd, uint64_t start)
{
    if (!is_own_header(target, fd, start))
        return false;
    struct capture capture;
    char *problem = capture_read_at(&capture, fd, start);
    if (problem) {
        free(target->problem);
        target->problem = problem;
    } else {
        struct timespec now;
        struct capture_header *header = capture.buffer;
        clock_gettime(CLOCK_REALTIME, &now);
        header->end_ns = nanoseconds_of(now);
        model_add(model, &capture);
    }
    capture_free(&capture);
    return !problem;
}

static bool take_from_memory(struct model *model, struct target *target, uint64_t start)
{
    if (target->memory < 0 && !target->problem) {
        char *path = compose("/proc/%d/mem", target->pid);
        target->memory = open(path, O_RDONLY | O_CLOEXEC);
        if (target->memory < 0)
            target->problem =
                compose("it has no capture file, and reading its memory needs the right to "
                        "trace it (%s): start it with 'gpushim run' or GPUSHIM_OUTPUT",
                        strerror(errno));
        free(path);
    }
    return target->memory >= 0 && take(model, target, target->memory, start);
}

/* Opens the file by its path if it still has one, since that needs no right to trace the process.
 */
static bool take_file(struct model *model, struct target *target, const struct mapping *mapping)
{
    char *path = compose("/proc/%d/root%s", target->pid, mapping->name);
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    free(path);
    if (fd < 0)
        return take_from_memory(model, target, mapping->start);
    bool taken = take(model, target, fd, 0);
    close(fd);
    return taken;
}

/* Without a file the library reserves CAPTURE_MAX_BYTES, and makes their start writable. The kernel
 * may join either part to a neighbour, so this tries each page at which such a range could start.
 */
static bool take_anonymous(struct model *model, struct target *target,
                           const struct mapping *writable, const struct mapping *next)
{
    bool reserved =
        next && next->start == writable->end && !*next->name && !strcmp(next->access, "---p");
    uint64_t end = reserved ? next->end : writable->end, page = sysconf(_SC_PAGESIZE);
    if (end - writable->start < CAPTURE_MAX_BYTES)
        return false;
    uint64_t start = end - CAPTURE_MAX_BYTES;
    if (start >= writable->end)
        start = writable->end - page;
    for (; start >= writable->start && writable->end - start <= CAPTURE_MAX_BYTES; start -= page) {
        if (take_from_memory(model, target, start))
            return true;
        if (target->problem)
            break;
    }
    return false;
}

static enum live_outcome search(struct model *model, struct target *target, const mappings *list)
{
    bool has_library = false;
    for (size_t i = 0; i < list->count; i++) {
        const struct mapping *mapping = &list->items[i];
        has_library |= starts_with(base_name(mapping->name), "libgpushim");
        if (!strcmp(mapping->access, "rw-s") && strstr(base_name(mapping->name), CAPTURE_SUFFIX) &&
            take_file(model, target, mapping))
            return LIVE_FOUND;
    }
    if (!has_library)
        return list->count ? LIVE_NO_LIBRARY : LIVE_GONE; /* a zombie has no mappings */
    for (size_t i = 0; i < list->count; i++) {
        const struct mapping *mapping = &list->items[i];
        if (!*mapping->name && !strcmp(mapping->access, "rw-p") &&
            take_anonymous(model, target, mapping, i + 1 < list->count ? mapping + 1 : NULL))
            return LIVE_FOUND;
    }
    return target->problem ? LIVE_UNREADABLE : LIVE_NO_CAPTURE;
}

/* Sets `problem` only if it is still NULL. */
static enum live_outcome load_one(struct model *model, pid_t pid, char **problem)
{
    struct target target = {pid, status_number(pid, "NSpid:", pid), -1, NULL};
    mappings list = {0};
    enum live_outcome outcome = LIVE_GONE;
    if (read_mappings(pid, &list)) {
        outcome = search(model, &target, &list);
    } else if (errno != ENOENT && errno != ESRCH) {
        outcome = LIVE_UNREADABLE;
        target.problem = compose("%s; is it another user's?", strerror(errno));
    }
    if (outcome == LIVE_UNREADABLE && !*problem)
        *problem = compose("cannot read process %d: %s", pid, target.problem);
    free(target.problem);
    if (target.memory >= 0)
        close(target.memory);
    for (size_t i = 0; i < list.count; i++)
        free(list.items[i].name);
    free(list.items);
    return outcome;
}

static bool descends_from(long pid, pid_t ancestor)
{
    while (pid > 0 && pid != ancestor)
        pid = status_number((pid_t)pid, "PPid:", 0);
    return pid == ancestor;
}

enum live_outcome live_load(struct model *model, pid_t pid, char **problem)
{
    *problem = NULL;
    enum live_outcome best = load_one(model, pid, problem);
    DIR *processes = best == LIVE_FOUND || best == LIVE_GONE ? NULL : opendir("/proc");
    if (!processes)
        return best;
    for (const struct dirent *entry; (entry = readdir(processes));) {
        long other = strtol(entry->d_name, NULL, 10);
        if (other == pid || other == getpid() || !descends_from(other, pid))
            continue;
        enum live_outcome outcome = load_one(model, (pid_t)other, problem);
        best = outcome > best ? outcome : best;
    }
    closedir(processes);
    return best;
}
