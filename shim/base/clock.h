/* Time in nanoseconds. */
#pragma once

#include <stdint.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define MICROSECOND UINT64_C(1000)
#define MILLISECOND (1000 * MICROSECOND)
#define SECOND (1000 * MILLISECOND)
#define POLL_INTERVAL (50 * MICROSECOND) /* between looks at something that we wait for */

static inline uint64_t clock_read(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return (uint64_t)time.tv_sec * SECOND + (uint64_t)time.tv_nsec;
}

static inline uint64_t clock_now(void)
{
    return clock_read(CLOCK_MONOTONIC);
}

static inline struct timespec clock_timespec(uint64_t time)
{
    return (struct timespec){(time_t)(time / SECOND), (long)(time % SECOND)};
}

/* A bare system call, because nanosleep would let pthread_cancel end a thread inside a hook. */
static inline void clock_sleep(uint64_t duration)
{
    struct timespec time = clock_timespec(duration);
    syscall(SYS_nanosleep, &time, NULL);
}
