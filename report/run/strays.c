/* A thread polls /proc, which needs no privilege and does not touch the command.
 *
 * The driver maps its unified-memory device into a process that has a context. One that only loads
 * libcuda or asks NVML has no such mapping. The library maps its capture before the first context
 * is made, and a forked child inherits that. So a stray is a descendant with the first mapping and
 * without the second. */
#include "run/strays.h"

#include "base/complain.h"
#include "base/destination.h"
#include "base/output.h"
#include "base/table.h"
#include "capture/reader.h"
#include "run/proc.h"

#include <inttypes.h>
#include <pthread.h>
#include <semaphore.h>
#include <string.h>
#include <unistd.h>

#define CONTEXT_DEVICE "/dev/nvidia-uvm"

enum {
    MAX_STRAYS = 8,               /* more would not change the verdict or the fix */
    REST_FACTOR = 50,             /* a pause is this many times the last look, for 2% of a core */
    LONGEST_PAUSE_NS = 100000000, /* half of what a context takes to start */
    SECOND_NS = 1000000000,
};

struct known {
    pid_t pid;
    bool is_ours;           /* a descendant of the command */
    bool is_settled;        /* records, or is a stray. Only an exec changes that */
    uint64_t faults, stack; /* as they were when its mappings were last read */
    unsigned round;         /* in which it was last listed */
    UT_hash_handle hh;
};

struct stray {
    struct capture_header header;
    char arguments[CAPTURE_MAX_TEXT];
    size_t length;
};

struct strays {
    const char *directory;
    char *own_part; /* of a capture's path. The rest may differ in another mount namespace */
    struct known *table;
    unsigned round;
    VECTOR(struct stray) found;
    pthread_t thread;
    sem_t stop;
};

struct mappings {
    bool context, capture, library;
    bool whole; /* the list is cut short if the process ends meanwhile */
};

static uint64_t clock_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return nanoseconds_of(now);
}

static struct mappings read_mappings(const struct strays *watch, pid_t pid)
{
    struct mappings has = {0};
    FILE *file = proc_open(pid, "maps");
    if (!file)
        return has;
    char *line = NULL;
    for (size_t size = 0; getline(&line, &size, file) > 0;) {
        has.context |= strstr(line, CONTEXT_DEVICE) != NULL;
        has.capture |= strstr(line, watch->own_part) && strstr(line, CAPTURE_SUFFIX);
        has.library |= strstr(line, "/libgpushim.so") != NULL;
        has.whole |= ends_with(line, " [stack]\n");
    }
    free(line);
    fclose(file);
    return has;
}

/* `gpushim doctor` makes contexts of its own. */
static bool is_this_tool(pid_t pid)
{
    char *path = compose("/proc/%d/exe", pid);
    bool same = destination_is(path, "/proc/self/exe");
    free(path);
    return same;
}

/* Returns whether the process is settled. */
static bool examine(struct strays *watch, pid_t pid)
{
    struct mappings has = read_mappings(watch, pid);
    if (has.capture || !has.context || is_this_tool(pid))
        return has.capture;

    struct stray stray = {0};
    FILE *file = proc_open(pid, "cmdline");
    if (file) {
        stray.length = fread(stray.arguments, 1, sizeof stray.arguments - 1, file);
        fclose(file);
    }
    /* The list is read in pieces, and both mappings may have come between two of them. */
    has = read_mappings(watch, pid);
    if (has.capture || !has.context || !has.whole)
        return has.capture;
    stray.header = (struct capture_header){
        .state = has.library ? CAPTURE_LOST_OUTPUT : CAPTURE_LOST_PRELOAD,
        .pid = (uint32_t)pid,
        .start_ns = clock_ns(CLOCK_REALTIME),
    };
    if (watch->found.count < MAX_STRAYS)
        PUSH(watch->found, stray);
    return true;
}

static struct known *find(const struct strays *watch, pid_t pid)
{
    struct known *known;
    HASH_FIND_INT(watch->table, &pid, known);
    return known;
}

/* NULL if it cannot be placed before its parent is. What ran before the command is not its. */
static struct known *add(struct strays *watch, pid_t pid)
{
    bool is_ours = false;
    if (watch->round) {
        struct proc_status status;
        if (!proc_read_status(pid, &status))
            return NULL;
        const struct known *parent = find(watch, status.parent);
        if (!parent && status.parent)
            return NULL;
        is_ours = status.parent == getpid() || (parent && parent->is_ours);
    }
    struct known *known = allocate(1, sizeof *known);
    *known = (struct known){.pid = pid, .is_ours = is_ours};
    HASH_ADD_INT(watch->table, pid, known);
    return known;
}

/* Mappings are slow to read, and no process makes a context without touching new pages. */
static void visit(struct strays *watch, struct known *known)
{
    struct proc_status status;
    known->round = watch->round;
    if (!known->is_ours || !proc_read_status(known->pid, &status) ||
        (status.stack == known->stack && (known->is_settled || status.faults == known->faults)))
        return;
    known->faults = status.faults;
    known->stack = status.stack;
    known->is_settled = examine(watch, known->pid);
}

/* Forgets those that this round has not listed, since their pids will be reused. */
static void end_round(struct strays *watch)
{
    struct known *known, *next;
    HASH_ITER (hh, watch->table, known, next) {
        if (known->round != watch->round) {
            HASH_DEL(watch->table, known); // NOLINT(clang-analyzer-unix.Malloc): uthash's idiom
            free(known);
        }
    }
    watch->round++;
}

static void look(struct strays *watch)
{
    pid_list pids = proc_list();
    for (size_t i = 0; i < pids.count; i++) {
        struct known *known = find(watch, pids.items[i]);
        if (known || (known = add(watch, pids.items[i])))
            visit(watch, known);
    }
    if (pids.count)
        end_round(watch);
    free(pids.items);
}

static void *keep_looking(void *argument)
{
    struct strays *watch = argument;
    uint64_t spent = 0;
    for (bool stopped = false; !stopped;) {
        look(watch);
        uint64_t before = spent;
        spent = clock_ns(CLOCK_THREAD_CPUTIME_ID);
        uint64_t pause = (spent - before) * REST_FACTOR;
        uint64_t end =
            clock_ns(CLOCK_REALTIME) + (pause < LONGEST_PAUSE_NS ? pause : LONGEST_PAUSE_NS);
        struct timespec deadline = {(time_t)(end / SECOND_NS), (long)(end % SECOND_NS)};
        stopped = !sem_timedwait(&watch->stop, &deadline);
    }
    return NULL;
}

static void free_watch(struct strays *watch)
{
    end_round(watch);
    sem_destroy(&watch->stop);
    free(watch->found.items);
    free(watch->own_part);
    free(watch);
}

struct strays *strays_watch(const char *directory)
{
    struct strays *watch = allocate(1, sizeof *watch);
    watch->directory = directory;
    watch->own_part = compose("/%s/", base_name(directory));
    sem_init(&watch->stop, 0, 0);
    look(watch);
    int error = pthread_create(&watch->thread, NULL, keep_looking, watch);
    if (!error)
        return watch;
    complain("cannot watch for processes that lose the preload: %s", strerror(error));
    free_watch(watch);
    return NULL;
}

/* The library may write a capture only at exit, or leave an empty one. Either tells the cause. */
static bool speaks_for_itself(const struct stray *stray, const strings *paths)
{
    char *part = compose("-%" PRIu32 "-", stray->header.pid);
    bool found = false;
    for (size_t i = 0; !found && i < paths->count; i++)
        found = strstr(base_name(paths->items[i]), part);
    free(part);
    return found && stray->header.state == CAPTURE_LOST_OUTPUT;
}

/* If the write fails, the file that is cut short still makes the record incomplete. */
static void write_capture(struct stray *stray, const char *directory)
{
    struct capture_header *header = &stray->header;
    size_t length = stray->length + (!stray->length || stray->arguments[stray->length - 1]);
    size_t size = (sizeof(struct capture_command) + length + 7) & ~(size_t)7;
    struct capture_command *command = allocate(size, 1);
    *command = (struct capture_command){{CAPTURE_COMMAND, (uint32_t)size}, (uint32_t)length};
    memcpy(command->arguments, stray->arguments, length);
    memcpy(header->magic, CAPTURE_MAGIC, sizeof header->magic);
    header->version = CAPTURE_VERSION;
    header->header_size = sizeof *header;
    header->used = sizeof *header + size;
    header->rank = -1;
    gethostname(header->host, sizeof header->host - 1);

    char *path = compose("%s/stray-%" PRIu32 "-%" PRIx64 CAPTURE_SUFFIX, directory, header->pid,
                         header->start_ns);
    struct output output;
    FILE *out = output_extend(&output, path);
    fwrite(header, sizeof *header, 1, out);
    fwrite(command, size, 1, out);
    output_close(&output);
    free(path);
    free(command);
}

void strays_record(struct strays *watch)
{
    if (!watch)
        return;
    sem_post(&watch->stop);
    pthread_join(watch->thread, NULL);
    strings paths = {0};
    capture_list(watch->directory, &paths);
    for (size_t i = 0; i < watch->found.count; i++) {
        if (!speaks_for_itself(&watch->found.items[i], &paths))
            write_capture(&watch->found.items[i], watch->directory);
    }
    strings_free(&paths);
    free_watch(watch);
}
