#include "record/stopwatch.h"

#include "base/clock.h"
#include "base/hints.h"
#include "base/lock.h"
#include "base/sizes.h"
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
    struct capture_time *cost; /* if the driver served the call */
    int until_sample, period;
    bool is_sample;
} stopwatch;

static struct capture_speed nowhere, *speed = &nowhere;

void stopwatch_open(void)
{
    struct capture_speed *record = capture_reserve(CAPTURE_SPEED, sizeof *record, false);
    if (!record)
        return;
    capture_commit(record);
    speed = record;
}

static void add_cost(struct capture_time *cost, uint64_t calls, uint64_t nanoseconds)
{
    cost->calls += calls;
    cost->ns += nanoseconds;
}

SLOW static void start_sample(void)
{
    stopwatch.period += stopwatch.period < LONGEST_PERIOD;
    stopwatch.until_sample = stopwatch.period - 1;
    stopwatch.is_sample = true;
    stopwatch.cost = NULL;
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
        stopwatch.cost = NULL;
    }
}

__attribute__((noinline)) static void add_time(bool frees)
{
    uint64_t now = clock_now(), time = now - stopwatch.began;
    if (stopwatch.is_sample) {
        uint64_t reading = clock_now() - now;
        time = smaller(time, LONGEST_SAMPLE_NS);
        time = excess(time, reading) * (uint64_t)stopwatch.period;
    }
    global_lock();
    *(frees ? &capture->times.freeing_ns : &capture->times.allocating_ns) += time;
    uint64_t waited = smaller(stopwatch.waited, time);
    capture->times.waiting_ns += waited;
    if (stopwatch.cost)
        add_cost(stopwatch.cost, stopwatch.is_sample ? (uint64_t)stopwatch.period : 1,
                 time - waited);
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

void stopwatch_note_driver(enum capture_kind kind)
{
    stopwatch.cost = kind <= CAPTURE_ARRAY ? &speed->costs[kind] : NULL;
}

uint64_t stopwatch_elapsed(void)
{
    return clock_now() - stopwatch.began;
}

void stopwatch_note_free(uint64_t began, uint64_t ended, uint64_t waited)
{
    capture->times.freeing_ns += ended - began;
    capture->times.waiting_ns += waited;
    stopwatch.began += stopwatch.began ? ended - began : 0;
    timeline_advance(ended);
}

void stopwatch_note_cost(enum capture_cost cost, uint64_t nanoseconds)
{
    global_lock();
    add_cost(&speed->costs[cost], 1, nanoseconds);
    global_unlock();
}

void stopwatch_note_copy(bool upload, uint64_t bytes, uint64_t nanoseconds)
{
    global_lock();
    struct capture_staged *staged = upload ? &speed->uploads : &speed->downloads;
    add_cost(&staged->time, 1, nanoseconds);
    staged->bytes += bytes;
    global_unlock();
}
