/* Work runs as late as it may: when the host waits for it, or for something that follows it. So a
 * missing order shows at once, as a wrong value. A query runs work only once it has had its time.
 */
#include "model.h"

#include <time.h>

enum {
    QUEUE = 256,
    LATENESS_US = 5000,
};

enum follows {
    FOLLOWS_BLOCKING = 1, /* every earlier job on a blocking stream, as the legacy stream does */
    FOLLOWS_ALL,
};

struct job {
    struct task task;
    CUcontext context;
    uint64_t after[4];
    uint64_t due_us;
    enum follows follows;
    bool blocking, done, needed;
};

static struct job queue[QUEUE];
static uint64_t oldest = 1, next = 1;

static uint64_t now_us(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000 + (uint64_t)now.tv_nsec / 1000;
}

static struct job *pending(uint64_t number)
{
    return number >= oldest && !queue[number % QUEUE].done ? &queue[number % QUEUE] : NULL;
}

static void mark_followed_by(uint64_t number)
{
    const struct job *job = pending(number);
    for (size_t i = 0; i < sizeof job->after / sizeof *job->after; i++) {
        if (pending(job->after[i]))
            pending(job->after[i])->needed = true;
    }
    while (job->follows && --number >= oldest) {
        struct job *earlier = &queue[number % QUEUE];
        if (earlier->context != job->context)
            continue;
        earlier->needed |= job->follows == FOLLOWS_ALL || earlier->blocking;
        if (earlier->needed && !earlier->done && earlier->follows >= job->follows)
            break; /* it will mark the rest */
    }
}

/* Returns whether all that the job needs is due by then. */
static bool mark_needed(uint64_t target, uint64_t time)
{
    bool due = true;
    for (uint64_t number = oldest; number <= target; number++)
        queue[number % QUEUE].needed = number == target;
    for (uint64_t number = target; number >= oldest; number--) {
        if (!pending(number) || !pending(number)->needed)
            continue;
        due &= pending(number)->due_us <= time;
        mark_followed_by(number);
    }
    return due;
}

/* False if a kernel is still waiting for the host. */
static bool run_needed(uint64_t target, bool *ran)
{
    for (uint64_t number = oldest; number <= target; number++) {
        struct job *job = pending(number);
        if (!job || !job->needed)
            continue;
        if (job->task.run && !job->context->fault) {
            CUresult result = job->task.run(&job->task);
            if (result == CUDA_ERROR_NOT_READY)
                return false;
            job->context->fault = result;
            *ran = true;
        }
        job->done = true;
    }
    while (oldest < next && !pending(oldest))
        oldest++;
    return true;
}

static bool advance(uint64_t target, uint64_t time, bool *ran)
{
    return !pending(target) || (mark_needed(target, time) && run_needed(target, ran));
}

/* What a kernel waits for may come from another stream. */
static void let_time_pass(void)
{
    sim.stalled = true;
    call_pause();
    for (uint64_t number = oldest; number < next; number++)
        work_poll(number);
}

static bool finish(uint64_t job)
{
    bool ran = false;
    while (!advance(job, UINT64_MAX, &ran))
        let_time_pass();
    return ran;
}

void work_finish(uint64_t job)
{
    sim.host_waits += finish(job);
}

bool work_poll(uint64_t job)
{
    bool ran;
    return advance(job, now_us(), &ran);
}

bool work_is_done(uint64_t job)
{
    return !pending(job);
}

static struct job *append(CUcontext context)
{
    while (next - oldest == QUEUE)
        finish(oldest);
    struct job *job = &queue[next++ % QUEUE];
    *job = (struct job){.context = context};
    return job;
}

uint64_t work_add(CUstream stream, struct task task, uint64_t after)
{
    CUcontext context = owner_context(stream->owner);
    struct job *job = append(context);
    job->task = task;
    job->due_us = task.run ? now_us() + LATENESS_US + task.delay_us : 0;
    job->blocking = stream->blocking;
    job->follows = stream == context->legacy ? FOLLOWS_BLOCKING : 0;
    job->after[0] = after;
    job->after[1] = stream->last;
    job->after[2] = context->barrier;
    job->after[3] = stream->blocking && context->legacy ? context->legacy->last : 0;
    return stream->last = next - 1;
}

uint64_t work_mark_context(CUcontext context)
{
    append(context)->follows = FOLLOWS_ALL;
    return next - 1;
}
