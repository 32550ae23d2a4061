#include "exit/exit_report.h"

#include "base/clock.h"
#include "base/hints.h"
#include "base/lock.h"
#include "base/log.h"
#include "base/settings.h"
#include "base/state.h"
#include "exit/fallback_report.h"
#include "exit/spawn_tool.h"
#include "record/capture_writer.h"
#include "record/timeline.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#define LOCK_PATIENCE (2 * SECOND)

static bool reports_to(const char *word)
{
    return !strcmp(settings.options.report, word);
}

static void report_path(char path[PATH_MAX])
{
    size_t length = 0;
    for (const char *c = settings.options.report; *c && length < PATH_MAX - 16; c++) {
        if (c[0] == '%' && c[1] == 'p')
            length += (size_t)snprintf(path + length, 16, "%d", getpid()), c++;
        else
            path[length++] = *c;
    }
    path[length] = '\0';
}

static bool is_open_as(int fd, const struct stat *file)
{
    struct stat open;
    return fstat(fd, &open) == 0 && open.st_dev == file->st_dev && open.st_ino == file->st_ino;
}

void exit_report_prepare(void)
{
    char path[PATH_MAX];
    struct stat file;
    if (reports_to("stderr") || reports_to("none"))
        return;
    report_path(path);
    if (stat(path, &file) == 0 && S_ISREG(file.st_mode) && !is_open_as(STDOUT_FILENO, &file) &&
        !is_open_as(STDERR_FILENO, &file) && truncate(path, 0) != 0)
        log_message("cannot empty %s: %s", path, strerror(errno));
}

/* Returns -1 if no file is wanted, or none can be had. */
static int open_report_file(void)
{
    if (reports_to("none") || reports_to("stderr"))
        return -1;
    char path[PATH_MAX];
    report_path(path);
    /* A named pipe without a reader must not hold up the exit. */
    int fd = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | O_NOCTTY | O_NONBLOCK, 0666);
    if (fd < 0)
        log_message("cannot write the report to %s: %s", path, strerror(errno));
    else
        fcntl(fd, F_SETFL, O_APPEND);
    return fd;
}

/* Other threads may go on allocating, so the tool gets a copy. Returns its descriptor, or -1. */
static int copy_capture(bool may_lock)
{
    int fd = memfd_create("gpushim-capture", MFD_CLOEXEC);
    for (bool whole = false; fd >= 0 && !whole;) {
        size_t room = __atomic_load_n(&capture->used, __ATOMIC_RELAXED), used;
        room += room / 8;
        void *copy = posix_fallocate(fd, 0, (off_t)room)
                         ? MAP_FAILED
                         : mmap(NULL, room, PROT_WRITE, MAP_SHARED, fd, 0);
        if (copy == MAP_FAILED) {
            close(fd);
            return -1;
        }
        bool locked = may_lock && global_lock_within(LOCK_PATIENCE);
        whole = (used = capture->used) <= room;
        memcpy(copy, capture, whole ? used : 0);
        if (locked)
            global_unlock();
        munmap(copy, room);
    }
    return fd;
}

/* So that the report follows the program's output. A thread blocked in stdio may hold the lock. */
static void flush(FILE *stream)
{
    if (ftrylockfile(stream) == 0) {
        fflush(stream);
        funlockfile(stream);
    }
}

/* Returns the tool's status, and whether the process leaked if `leaked` is given. */
static int run_tool(const char *command, bool may_lock, bool waits, bool *leaked)
{
    struct file_calls saved;
    file_calls_begin(&saved);
    int copy = copy_capture(may_lock), file = open_report_file();
    int destination = file < 0 && !reports_to("none") && log_has_stderr() ? STDERR_FILENO : file;
    int verdict = copy < 0 ? TOOL_FAILED : spawn_tool(command, copy, destination, waits);
    if (leaked && (verdict == CAPTURE_EXIT_CLEAN || verdict == CAPTURE_EXIT_LEAKS))
        *leaked = verdict == CAPTURE_EXIT_LEAKS;
    else if (leaked)
        *leaked =
            fallback_report(destination, verdict == TOOL_MISSING ? "was not found" : "failed");
    if (file >= 0)
        close(file);
    if (copy >= 0)
        close(copy);
    file_calls_end(&saved);
    return verdict;
}

/* Returns whether the global lock could be had. */
static bool close_capture(int status, enum exit_way way)
{
    bool locked = !state_inside() && global_lock_within(LOCK_PATIENCE);
    capture->exit_status = status & 0xff;
    if (locked)
        timeline_advance(clock_now());
    capture->end_ns = clock_read(CLOCK_REALTIME);
    capture->gaps |= locked ? 0 : CAPTURE_GAP_INTERRUPTED;
    if (way == EXIT_SUDDEN) {
        capture->notes |= CAPTURE_NOTE_SUDDEN_EXIT;
        capture->gaps |= settings.options.check == CHECK_GUARD ? CAPTURE_GAP_GUARDS_UNREAD : 0;
    }
    capture->state = CAPTURE_EXITED;
    if (locked)
        global_unlock();
    return locked;
}

/* Returns whether this call is the first. Without us a sudden exit would have ended the process at
 * once, so neither a signal handler, a cancellation nor another thread's exit may end it first.
 */
static bool claim_exit(enum exit_way way)
{
    static atomic_bool claimed, sudden;
    static THREAD_LOCAL bool sudden_here;
    if (way == EXIT_SUDDEN && !sudden_here) {
        sigset_t all;
        sigfillset(&all);
        pthread_sigmask(SIG_BLOCK, &all, NULL);
        pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, NULL);
        sudden_here = !atomic_exchange(&sudden, true);
    }
    while (sudden && !sudden_here)
        pause();
    return !atomic_exchange(&claimed, true);
}

int exit_report(int status, enum exit_way way)
{
    if (!claim_exit(way))
        return status;
    lock_note_abandoned();
    bool may_lock = close_capture(status, way), leaked;
    int leak_status = (int)settings.options.leak_exitcode;
    if (reports_to("none") && !leak_status)
        return status;

    if (way == EXIT_ORDERLY) {
        flush(stdout);
        flush(stderr);
    }
    /* Other threads run on meanwhile, so a sudden exit waits only if it needs the verdict. */
    run_tool(CAPTURE_EXIT_COMMAND, may_lock, way == EXIT_ORDERLY || leak_status, &leaked);
    return leaked && leak_status && (status & 0xff) == 0 ? leak_status : status;
}

void exit_report_out_of_memory(uint64_t requested)
{
    if (!reports_to("none") && run_tool(CAPTURE_OUT_OF_MEMORY_COMMAND, true, true, NULL) != 0)
        log_message("out of memory, with %" PRIu64
                    " bytes asked for; the gpushim command would say more",
                    requested);
}
