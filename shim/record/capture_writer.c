/* The whole of CAPTURE_MAX_BYTES is mapped at once, so records never move. The file grows beneath
 * the mapping by real blocks, since a sparse one would turn a full disk into SIGBUS. No descriptor
 * is used twice: the program may close it and reuse the number.
 *
 * Records are added under the global lock, where no file may be touched, so the file grows ahead of
 * them. A thread whose record leaves too little room waits for that when it unlocks. */
#include "record/capture_writer.h"

#include "base/clock.h"
#include "base/lock.h"
#include "base/log.h"
#include "base/populate.h"
#include "base/sizes.h"
#include "base/state.h"

#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

enum {
    FIRST_SIZE = 32 << 10,
    HEADROOM = 192 << 10, /* for what all threads add while it grows */
    VITAL_ROOM = 4 << 10,
    HIGH_FD = 500,
};

static struct capture_header early_header;
struct capture_header *capture = &early_header;

static struct {
    size_t size;         /* bytes that may be touched */
    unsigned obstacle;   /* why it can grow no more, as an enum capture_gap; or 0 */
    int error;           /* why the file could not grow, until that has been logged */
    char path[PATH_MAX]; /* empty without a file */
    ino_t inode;
} file;

static void make_directories(const char *directory)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s", directory);
    for (char *slash = path; (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        mkdir(path, 0777);
        *slash = '/';
    }
    mkdir(path, 0777);
}

/* The host, pid and time keep apart hosts that share the directory, and the images of an exec. */
static int create_file(const char *directory, const struct capture_header *header)
{
    char host[sizeof header->host];
    memcpy(host, header->host, sizeof host);
    log_make_printable(host);
    for (char *slash = host; (slash = strchr(slash, '/'));)
        *slash = '_';
    if (*host == '.') /* readers pass over hidden files */
        *host = '_';
    if (snprintf(file.path, sizeof file.path, "%s/%s-%" PRIu32 "-%" PRIx64 CAPTURE_SUFFIX,
                 directory, host, header->pid, header->start_ns) >= PATH_MAX) {
        errno = ENAMETOOLONG;
        return -1;
    }
    make_directories(directory);
    return open(file.path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
}

static void *map_file(const char *directory, const struct capture_header *header)
{
    int fd = create_file(directory, header);
    if (fd < 0)
        return MAP_FAILED;
    void *mapping = MAP_FAILED;
    struct stat status;
    if (log_write(fd, header, sizeof *header) && fstat(fd, &status) == 0 &&
        (errno = posix_fallocate(fd, 0, FIRST_SIZE)) == 0) {
        mapping = mmap(NULL, CAPTURE_MAX_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
        file.inode = status.st_ino;
    }
    int error = errno;
    /* The empty file tells a reader of the directory that a process is missing. */
    if (mapping == MAP_FAILED && ftruncate(fd, 0) != 0)
        unlink(file.path);
    close(fd);
    errno = error;
    return mapping;
}

/* Pages become writable as they are needed, so that the rest counts against no commit limit. A
 * memfd's are taken at once, since running out at a first write would be SIGBUS. */
static bool grow_memory(void *mapping, size_t size)
{
    return mprotect(mapping, size, PROT_READ | PROT_WRITE) == 0 &&
           (madvise(mapping, size, POPULATE_WRITE) == 0 || errno == EINVAL);
}

/* A descriptor stays open, for the tool alone: through it the same user can read the capture
 * without the right to trace us. Its number is high, so that the program's stay as they were. */
static void *map_memory(void)
{
    int fd = memfd_create("capture" CAPTURE_SUFFIX, MFD_CLOEXEC);
    bool shares = fd >= 0 && ftruncate(fd, CAPTURE_MAX_BYTES) == 0;
    void *mapping = mmap(NULL, CAPTURE_MAX_BYTES, PROT_NONE,
                         shares ? MAP_SHARED : MAP_PRIVATE | MAP_ANONYMOUS, shares ? fd : -1, 0);
    if (shares)
        fcntl(fd, F_DUPFD_CLOEXEC, HIGH_FD);
    if (fd >= 0)
        close(fd);
    if (mapping == MAP_FAILED || grow_memory(mapping, FIRST_SIZE))
        return mapping;
    munmap(mapping, CAPTURE_MAX_BYTES);
    return MAP_FAILED;
}

static void record_command(void)
{
    static char arguments[CAPTURE_MAX_TEXT];
    int fd = open("/proc/self/cmdline", O_RDONLY | O_CLOEXEC);
    ssize_t length = fd < 0 ? 0 : read(fd, arguments, sizeof arguments - 1);
    if (fd >= 0)
        close(fd);
    if (length <= 0)
        length = snprintf(arguments, PATH_MAX, "%.4000s", program_invocation_name);
    if (!length || arguments[length - 1])
        arguments[length++] = '\0';

    global_lock();
    struct capture_command *command =
        capture_reserve(CAPTURE_COMMAND, sizeof *command + (size_t)length, false);
    if (command) {
        command->length = (uint32_t)length;
        memcpy(command->arguments, arguments, (size_t)length);
        capture_commit(command);
    }
    global_unlock();
}

void capture_open(const char *directory, int rank)
{
    global_lock();
    memcpy(early_header.magic, CAPTURE_MAGIC, sizeof early_header.magic);
    early_header.version = CAPTURE_VERSION;
    early_header.used = early_header.header_size = sizeof early_header;
    early_header.pid = (uint32_t)getpid();
    early_header.rank = rank;
    early_header.start_ns = clock_read(CLOCK_REALTIME);
    gethostname(early_header.host, sizeof early_header.host - 1);
    struct capture_header header = early_header;
    global_unlock();

    struct file_calls saved;
    file_calls_begin(&saved);
    void *mapping = *directory ? map_file(directory, &header) : MAP_FAILED;
    if (mapping == MAP_FAILED) {
        if (*directory)
            log_message("cannot keep a capture in %s: %s", directory, strerror(errno));
        file.path[0] = '\0';
        mapping = map_memory();
    }
    global_lock();
    if (mapping == MAP_FAILED) {
        early_header.gaps |= file.obstacle = CAPTURE_GAP_HOST_MEMORY;
    } else {
        capture = memcpy(mapping, &early_header, sizeof early_header);
        file.size = FIRST_SIZE;
    }
    global_unlock();
    record_command();
    file_calls_end(&saved);
}

/* Returns 0, or an errno. */
static int grow_file(size_t size)
{
    struct file_calls saved;
    struct stat status;
    file_calls_begin(&saved);
    int fd = open(file.path, O_RDWR | O_CLOEXEC);
    int error = fd < 0 ? errno : ESTALE;
    if (fd >= 0 && fstat(fd, &status) == 0 && status.st_ino == file.inode)
        error = posix_fallocate(fd, (off_t)file.size, (off_t)(size - file.size));
    if (fd >= 0)
        close(fd);
    file_calls_end(&saved);
    return error;
}

static void explain_loss(void)
{
    int error = __atomic_exchange_n(&file.error, 0, __ATOMIC_RELAXED);
    if (error)
        log_message("the capture %s cannot grow: %s; the report will be incomplete", file.path,
                    strerror(error));
}

/* The extra half is for the out-of-memory record, whose size grows with the number of sites. */
static bool should_grow(size_t used)
{
    return !file.obstacle && used + used / 2 + HEADROOM > file.size;
}

static void grow(void)
{
    static struct lock growing = LOCK_WITH_RANK(LOCK_CAPTURE_GROWTH);
    lock_take(&growing);
    global_lock();
    size_t size = should_grow(capture->used) ? 2 * (capture->used + HEADROOM) : 0;
    global_unlock();
    if (size) {
        size = smaller(size, CAPTURE_MAX_BYTES);
        int error = *file.path ? grow_file(size) : !grow_memory(capture, size);
        global_lock();
        __atomic_store_n(&file.error, *file.path ? error : 0, __ATOMIC_RELAXED);
        if (!error)
            file.size = size;
        else
            file.obstacle = *file.path ? CAPTURE_GAP_DISK : CAPTURE_GAP_HOST_MEMORY;
        if (file.size == CAPTURE_MAX_BYTES)
            file.obstacle = CAPTURE_GAP_SITE_LIMIT;
        global_unlock();
    }
    lock_release(&growing);
}

void *capture_reserve(enum capture_type type, size_t size, bool vital)
{
    assert(lock_held(LOCK_GLOBAL));
    size = (size + 7) & ~(size_t)7;
    if (file.size && should_grow(capture->used + size))
        global_defer(grow);
    if (capture->used + size + (vital ? 0 : VITAL_ROOM) > file.size) {
        capture->gaps |= file.obstacle ? file.obstacle : CAPTURE_GAP_DISK;
        if (file.obstacle)
            global_defer(explain_loss);
        return NULL;
    }
    struct capture_record *record = memset((char *)capture + capture->used, 0, size);
    *record = (struct capture_record){type, (uint32_t)size};
    return record;
}

void capture_commit(const void *record)
{
    assert(capture_reference(record) == capture->used);
    uint64_t used = capture->used + ((const struct capture_record *)record)->size;
    __atomic_store_n(&capture->used, used, __ATOMIC_RELEASE);
}

uint32_t capture_reference(const void *record)
{
    uintptr_t offset = (uintptr_t)record - (uintptr_t)capture;
    return offset < file.size ? (uint32_t)offset : 0;
}

void capture_note_gap_locked(enum capture_gap gap)
{
    assert(lock_held(LOCK_GLOBAL));
    capture->gaps |= gap;
}

void capture_note_gap(enum capture_gap gap)
{
    global_lock();
    capture_note_gap_locked(gap);
    global_unlock();
}

bool capture_is_ours(void)
{
    return state_phase() == PHASE_RUNNING && capture->pid == (uint32_t)getpid();
}
