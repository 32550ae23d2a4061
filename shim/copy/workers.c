#include "copy/workers.h"

#include "base/background.h"
#include "base/clock.h"
#include "base/cores.h"
#include "base/settings.h"
#include "base/sizes.h"

#include <linux/futex.h>
#include <stdatomic.h>

enum {
    MOST_THREADS = 8,  /* they fill a PCIe 5 link */
    LEAST_THREADS = 2, /* one is slower than the driver */
};

static struct {
    struct cores cores;
    cpu_set_t wanted, given; /* where they run */
    pthread_t threads[OPTION_MOST_COPY_THREADS];
    unsigned count;
    atomic_uint round; /* a futex */
    atomic_uint seats; /* for this round */
    atomic_uint awake;
    void (*work)(void);
} workers;

unsigned workers_wanted(void)
{
    unsigned spare = cores_spare(&workers.cores, workers.awake, &workers.wanted);
    if (settings.options.copy_threads != OPTION_AUTO)
        return settings.options.copy_threads;
    return spare < LEAST_THREADS ? 0 : smaller(spare, MOST_THREADS);
}

static bool take_seat(void)
{
    unsigned seats = workers.seats;
    while (seats && !atomic_compare_exchange_weak(&workers.seats, &seats, seats - 1)) {
    }
    return seats;
}

static void *run(void *unused)
{
    pthread_setname_np(pthread_self(), "gpushim-copy");
    /* Each page was usable when the copy began. If a collector has protected one since, its handler
     * has to run here, or Linux would kill the process. */
    sigset_t faults;
    sigemptyset(&faults);
    sigaddset(&faults, SIGSEGV);
    sigaddset(&faults, SIGBUS);
    pthread_sigmask(SIG_UNBLOCK, &faults, NULL);
    for (;;) {
        unsigned round = workers.round;
        workers.awake++;
        if (take_seat())
            workers.work();
        workers.awake--;
        syscall(SYS_futex, &workers.round, FUTEX_WAIT_PRIVATE, round, NULL);
    }
    return unused;
}

void workers_begin(unsigned count, void (*work)(void))
{
    unsigned placed = CPU_EQUAL(&workers.wanted, &workers.given) ? workers.count : 0;
    while (workers.count < count && background_create(&workers.threads[workers.count], run))
        workers.count++;
    workers.given = workers.wanted;
    while (placed < workers.count)
        pthread_setaffinity_np(workers.threads[placed++], sizeof workers.given, &workers.given);
    workers.work = work;
    workers.seats = count;
    workers.round++;
    if (count)
        syscall(SYS_futex, &workers.round, FUTEX_WAKE_PRIVATE, count);
}

void workers_end(void)
{
    workers.seats = 0;
    for (uint64_t idle_since = 0; workers.awake;)
        workers_pause(&idle_since);
}

/* The link frees a slot every 40 us, which is too soon to sleep. */
void workers_pause(uint64_t *idle_since)
{
    uint64_t now = clock_now();
    if (!*idle_since)
        *idle_since = now;
    if (now - *idle_since < MILLISECOND)
        sched_yield();
    else
        clock_sleep(POLL_INTERVAL);
}
