/* How many processor cores this thread could use right now, without taking any from others. */
#pragma once

#include <sched.h>
#include <stdint.h>

/* What changes seldom, or is slow to find out. Zero it at first. */
struct cores {
    const char *root; /* stands before /proc and /sys; NULL except in tests */
    unsigned online, quota;
    unsigned node; /* whose cores `on_node` holds, plus 1 */
    cpu_set_t on_node;
    unsigned own_running; /* the process's other threads, at `counted_at` */
    uint64_t counted_at;
};

/* Includes the caller's own core. `set` is all that it may run on in its NUMA node. `helpers` is
 * the number of running threads that are not to be counted as others. */
unsigned cores_spare(struct cores *cores, unsigned helpers, cpu_set_t *set);
