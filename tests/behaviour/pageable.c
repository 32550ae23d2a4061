/* Large copies of pageable memory, which the library stages: their bytes, errors and faults. */
#include "behaviour.h"

#include <dirent.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    PAGE = 4096,
    PERIOD = 4099, /* a prime, so that a misplaced piece shows */
};

char *pageable(size_t size, uint32_t seed)
{
    char *bytes =
        mmap(NULL, size + PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    EXPECT(bytes != MAP_FAILED);
    for (size_t i = 0; seed && i < PERIOD; i++)
        bytes[i] = (char)((i * 2654435761U >> 16) + seed);
    for (size_t done = PERIOD; seed && done < size; done *= 2)
        memcpy(bytes + done, bytes, done < size - done ? done : size - done);
    return bytes;
}

static void round_trip(size_t size, bool staged)
{
    char *from = pageable(size, 1), *to = pageable(size, 0);
    CUdeviceptr block = allocate(size);
    OK(cuMemcpyHtoD(block, from, size));
    OK(cuMemcpyDtoH(to, block, size));
    EXPECT(!memcmp(from, to, size));
    OK(cuMemFree(block));
    munmap(from, size + PAGE);
    munmap(to, size + PAGE);
    expect_report("staged_uploads %s 0 and staged_downloads %s 0",
                  staged ? ">" : "==", staged ? ">" : "==");
}

TEST(each_form_copies_its_bytes_and_no_others, .variants = 4, .environment = STAGING)
{
    size_t size = (size_t[]){3 * MIB, 5 * MIB + 77, 9 * MIB - 1, 41 * MIB + 3}[variant];
    char *from = pageable(size + 3, 1) + 3, *to = pageable(size + 6, 0) + 5;
    CUdeviceptr block = allocate(size + 8), at = block + 4;
    OK(cuMemsetD8Async(block, 9, size + 8, variant < 2 ? NULL : stream_a));
    if (variant == 0) {
        OK(cuMemcpy(at, (uintptr_t)from, size));
        OK(cuMemcpy((uintptr_t)to, at, size));
    } else if (variant == 1) {
        OK(cuMemcpyHtoD(at, from, size));
        OK(cuMemcpyDtoH(to, at, size));
    } else if (variant == 2) {
        OK(cuMemcpyAsync(at, (uintptr_t)from, size, stream_a));
        OK(cuMemcpyAsync((uintptr_t)to, at, size, stream_a));
    } else {
        OK(cuMemcpyHtoDAsync(at, from, size, stream_a));
        OK(cuMemcpyDtoHAsync(to, at, size, stream_a));
    }
    EXPECT(!memcmp(from, to, size) && !to[-1] && !to[size]);
    EXPECT(word_at(block) == 0x09090909 && word_at(at + size) == 0x09090909);
    expect_report("staged_upload_bytes == staged_download_bytes == %zu", size);
    expect_report("staged_upload_ns > 0 and staged_download_ns > 0 and 'Copies' in text");
    expect_report("set(kinds) == {('device', 0)} and 'registration' not in text");
}

static CUDA_MEMCPY2D upload_of(const void *host, CUdeviceptr device, size_t width, size_t rows)
{
    return (CUDA_MEMCPY2D){.srcMemoryType = CU_MEMORYTYPE_HOST,
                           .srcHost = host,
                           .srcPitch = width,
                           .dstMemoryType = CU_MEMORYTYPE_DEVICE,
                           .dstDevice = device,
                           .dstPitch = width,
                           .WidthInBytes = width,
                           .Height = rows};
}

/* Narrow rows, rows longer than a chunk, and rows with whole pages between them. */
TEST(a_2d_copy_leaves_what_is_between_its_rows, .variants = 3, .environment = STAGING)
{
    size_t width = (size_t[]){1001, 700001, PAGE}[variant], rows = 5 * MIB / width;
    size_t host_pitch = width + (variant == 2 ? 2 * PAGE : 7), pitch = width + 100;
    char *from = pageable((rows + 1) * host_pitch, 1), *to = pageable(rows * host_pitch, 0);
    char *all = pageable(rows * pitch, 0);
    for (size_t y = 0; variant == 2 && y < rows; y++)
        EXPECT(!mprotect(to + y * host_pitch + PAGE, PAGE, PROT_NONE));
    CUdeviceptr block = allocate(rows * pitch);
    OK(cuMemsetD8Async(block, 0, rows * pitch, NULL));

    CUDA_MEMCPY2D up = upload_of(from, block, width, rows);
    up.srcPitch = host_pitch, up.srcY = 1, up.dstPitch = pitch, up.dstXInBytes = 30;
    CUDA_MEMCPY2D down = {.srcMemoryType = CU_MEMORYTYPE_UNIFIED,
                          .srcDevice = block + 30,
                          .srcPitch = pitch,
                          .dstMemoryType = CU_MEMORYTYPE_UNIFIED,
                          .dstDevice = (uintptr_t)to,
                          .dstPitch = host_pitch,
                          .WidthInBytes = width,
                          .Height = rows};
    OK(cuMemcpy2D(&up));
    OK(cuMemcpy2DAsync(&down, NULL));
    OK(cuMemcpyDtoH(all, block, rows * pitch));
    for (size_t y = 0; y < rows; y++) {
        const char *row = from + (y + 1) * host_pitch, *copied = all + y * pitch + 30;
        EXPECT(!memcmp(copied, row, width) && !copied[-1] && !copied[width]);
        EXPECT(!memcmp(to + y * host_pitch, row, width));
        EXPECT(variant == 2 || !to[y * host_pitch + width]);
    }
    expect_report("staged_uploads == 1 and staged_downloads == 2");
}

TEST(a_refused_copy_moves_nothing, .environment = STAGING)
{
    char *host = pageable(9 * MIB, 1);
    CUdeviceptr block = allocate(8 * MIB), ordered, freed = allocate(8 * MIB);
    OK(cuMemAllocAsync(&ordered, 8 * MIB, NULL));
    OK(cuMemsetD8Async(ordered, 0, 4, NULL));
    OK(cuMemFree(freed));
    CUDA_MEMCPY2D short_pitch = upload_of(host, block, 4000, 1000), past_pitch = short_pitch;
    short_pitch.srcPitch--;
    past_pitch.dstXInBytes = 8;

    EXPECT_EQUAL(cuMemcpyHtoD(block, host, 8 * MIB + 1), CUDA_ERROR_INVALID_VALUE);
    EXPECT_EQUAL(cuMemcpyHtoD(ordered, host, 8 * MIB + 1), CUDA_ERROR_INVALID_VALUE);
    EXPECT_EQUAL(cuMemcpyDtoH(host, ordered + 1, 8 * MIB), CUDA_ERROR_INVALID_VALUE);
    EXPECT_EQUAL(cuMemcpyHtoD(freed, host, 8 * MIB), CUDA_ERROR_INVALID_VALUE);
    EXPECT_EQUAL(cuMemcpy2D(&short_pitch), CUDA_ERROR_INVALID_VALUE);
    EXPECT_EQUAL(cuMemcpy2D(&past_pitch), CUDA_ERROR_INVALID_VALUE);
    EXPECT(!word_at(block) && !word_at(block + 8) && !word_at(ordered) && *host == 1);
    expect_report("staged_uploads == staged_downloads == 0");
}

TEST(a_copy_behind_a_fault_reports_it, .variants = 2, .environment = STAGING)
{
    char *host = pageable(LARGE, 1);
    CUdeviceptr block = allocate(LARGE);
    OK(mix(NULL, 8, 0, 4, 1, SLOW_US));
    EXPECT_EQUAL(variant ? cuMemcpyHtoD(block, host, LARGE) : cuMemcpyDtoH(host, block, LARGE),
                 CUDA_ERROR_ILLEGAL_ADDRESS);
    EXPECT_EQUAL(*host, 1);
}

static atomic_uint faults, faults_elsewhere;

static void unprotect(int signal, siginfo_t *fault, void *machine)
{
    (void)signal, (void)machine;
    faults++;
    faults_elsewhere += syscall(SYS_gettid) != getpid();
    mprotect((void *)((uintptr_t)fault->si_addr & -PAGE), PAGE, PROT_READ | PROT_WRITE);
}

TEST(a_protected_page_faults_on_the_calling_thread, .variants = 2, .environment = STAGING)
{
    size_t size = 8 * MIB;
    char *host = pageable(size, 1), *same = pageable(size, 1);
    CUdeviceptr block = allocate(size);
    sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = unprotect, .sa_flags = SA_SIGINFO},
              NULL);
    OK(cuMemcpyHtoD(block, same, variant ? size : 0));
    for (size_t at = 0; at < size; at += size / 64)
        EXPECT(!mprotect(host + at + PAGE, PAGE, variant ? PROT_READ : PROT_NONE));
    OK(variant ? cuMemcpyDtoH(host, block, size) : cuMemcpyHtoD(block, host, size));
    EXPECT(faults == 64 && !faults_elsewhere);
    OK(cuMemcpyDtoH(host, block, size));
    EXPECT(!memcmp(host, same, size));
    expect_report("staged_uploads == 1 and staged_downloads == %u", 1 + variant);
}

TEST(copies_go_on_after_a_reset, .environment = STAGING)
{
    round_trip(LARGE, true);
    OK(cuDevicePrimaryCtxReset(0));
    kit_start();
    round_trip(LARGE, true);
    expect_report("staged_uploads == staged_downloads == 2");
}

TEST(an_old_drivers_copies_are_staged_too, .simulated = true,
     .environment = STAGING " SIM_VERSION=11040")
{
    round_trip(LARGE, true);
}

TEST(copies_go_on_after_a_fork, .environment = STAGING)
{
    round_trip(LARGE, true);
    pid_t child = fork();
    if (!child)
        _exit(cuMemcpyDtoH(pageable(LARGE, 0), 0, LARGE) != CUDA_ERROR_NOT_INITIALIZED);
    round_trip(LARGE, true);
    int status;
    EXPECT(waitpid(child, &status, 0) == child && !status);
}

TEST(the_driver_copies_what_is_small_or_pinned, .environment = STAGING)
{
    void *pinned;
    OK(cuMemAllocHost(&pinned, LARGE));
    OK(cuMemcpyHtoD(allocate(LARGE), pinned, LARGE));
    round_trip(2 * MIB, false);
}

TEST(a_program_that_copies_little_gets_no_threads, .shimmed = true)
{
    round_trip(16 * MIB, false);
}

/* Counts the copy threads that sleep, and that may run on just those cores. */
static int count_sleepers_on(const cpu_set_t *cores)
{
    DIR *threads = opendir("/proc/self/task");
    EXPECT(threads);
    int count = 0;
    for (const struct dirent *thread; (thread = readdir(threads));) {
        char text[300];
        pid_t id = (pid_t)strtol(thread->d_name, NULL, 10);
        snprintf(text, sizeof text, "/proc/self/task/%d/stat", id);
        FILE *file = fopen(text, "r");
        cpu_set_t own;
        if (!file)
            continue;
        count += fgets(text, sizeof text, file) && strstr(text, "(gpushim-copy) S") &&
                 !sched_getaffinity(id, sizeof own, &own) && CPU_EQUAL(&own, cores);
        fclose(file);
    }
    closedir(threads);
    return count;
}

TEST(copy_threads_follow_the_caller_and_sleep_afterwards, .shimmed = true, .environment = STAGING)
{
    round_trip(LARGE, true);
    cpu_set_t one = {0};
    CPU_SET(sched_getcpu(), &one);
    EXPECT(!sched_setaffinity(0, sizeof one, &one));
    round_trip(LARGE, true);
    EVENTUALLY(count_sleepers_on(&one) == 2);
}

TEST(the_driver_copies_on_one_core, .shimmed = true)
{
    cpu_set_t one = {0};
    CPU_SET(sched_getcpu(), &one);
    EXPECT(!sched_setaffinity(0, sizeof one, &one));
    round_trip(32 * MIB, false);
}

TEST(the_driver_copies_when_told_to, .shimmed = true, .environment = "GPUSHIM_COPY_THREADS=0")
{
    round_trip(32 * MIB, false);
}

TEST(the_driver_copies_with_the_pool_off, .shimmed = true,
     .environment = STAGING " GPUSHIM_POOL=off")
{
    round_trip(LARGE, false);
}

TEST(the_driver_copies_for_a_gpu_that_reads_host_memory, .shimmed = true, .simulated = true,
     .environment = STAGING " SIM_PAGEABLE=2")
{
    round_trip(LARGE, false);
}

/* The driver's calls fail one at a time. */
TEST(the_driver_finishes_a_copy_that_could_not_be_staged, .shimmed = true, .simulated = true,
     .environment = STAGING)
{
    char *from = pageable(LARGE, 1), *to = pageable(LARGE, 0);
    CUdeviceptr block = allocate(LARGE);
    OK(cuMemcpyHtoD(block, from, LARGE));
    sim.failure = CUDA_ERROR_UNKNOWN;
    for (int call = 1; call < 50; call++) {
        memset(to, 0, LARGE);
        sim.calls_to_failure = call;
        OK(cuMemcpyDtoH(to, block, LARGE));
        sim.calls_to_failure = 0;
        EXPECT(!memcmp(from, to, LARGE));
    }
    expect_report("0 < staged_downloads < 40");
}
