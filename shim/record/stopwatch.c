#include "record/stopwatch.h"

#include "base/clock.h"
#include "base/hints.h"
#include "base/lock.h"
#include "record/capture_writer.h"
#include "record/timeline.h"

enum {
    LONGEST_PERIOD = 251, /* a prime, so as not to keep step with a loop of the program's */
    /* A longer sample was interrupted, and would overstate the calls that it stands for. */
    LONGEST_SAMPLE_NS = 5000,
};

static THREAD_LOCAL struct {
    uint64_t began; /* 0 while it is not running */
    uint64_t waited;
    int until_sample, period;
    bool is_sample;
} stopwatch;

SLOW static void start_sample(void)
{
    stopwatch.period += stopwatch.period < LONGEST_PERIOD;
    stopwatch.until_sample = stopwatch.period - 1;
    stopwatch.is_sample = true;
    stopwatch.waited = 0;
    stopwatch.began = clock_now();
}

void stopwatch_sample(void)
{
    if (SELDOM(--stopwatch.until_sample < 0))
        start_sample();
}

__attribute__((noinline)) void stopwatch_start(void)
{
    stopwatch.is_sample = false;
    if (!stopwatch.began) {
        stopwatch.began = clock_now();
        stopwatch.waited = 0;
    }
}

__attribute__((noinline)) static void add_time(bool frees)
{
    uint64_t now = clock_now(), time = now - stopwatch.began;
    if (stopwatch.is_sample) {
        uint64_t reading = clock_now() - now;
        time = time < LONGEST_SAMPLE_NS ? time : LONGEST_SAMPLE_NS;
        time = (time > reading ? time - reading : 0) * (uint64_t)stopwatch.period;
    }
    global_lock();
    *(frees ? &capture->times.freeing_ns : &capture->times.allocating_ns) += time;
    if (frees)
        capture->times.waiting_ns += stopwatch.waited < time ? stopwatch.waited : time;
    timeline_advance(now);
    global_unlock();
}

void stopwatch_stop(bool frees)
{
    if (SELDOM(stopwatch.began))
        add_time(frees);
}

void stopwatch_discard(void)
{
    stopwatch.began = 0;
}

void stopwatch_note_wait(uint64_t nanoseconds)
{
    stopwatch.waited += nanoseconds;
}

void stopwatch_note_free(uint64_t began, uint64_t ended, bool waited)
{
    capture->times.freeing_ns += ended - began;
    capture->times.waiting_ns += waited ? ended - began : 0;
    stopwatch.began += stopwatch.began ? ended - began : 0;
    timeline_advance(ended);
}

void stopwatch_note_miss(uint64_t nanoseconds)
{
    static struct {
        uint64_t count, sum;
    } doublings[64];
    global_lock();
    unsigned at = 63 - (unsigned)__builtin_clzll(nanoseconds | 1);
    doublings[at].count++;
    doublings[at].sum += nanoseconds;
    uint64_t misses = ++capture->times.misses, below = 0;
    for (at = 0; (below += doublings[at].count) < (misses + 1) / 2; at++)
        continue;
    capture->times.miss_ns = doublings[at].sum / doublings[at].count * misses;
    global_unlock();
}
