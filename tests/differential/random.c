/* usage: random FIRST_SEED COUNT [barrier]    Runs that many programs, and prints a line for each.
 * With `barrier` they lean on a free for the order of GPU work only. */
#include "program.h"

#include <pthread.h>

enum {
    MOST_LANES = 3,
    BATCH = 10,
    LONG_RUN_PERIOD = 4, /* in batches */
};

static void *run_lane(void *lane)
{
    OK(cuCtxSetCurrent(context));
    lane_run(lane);
    return NULL;
}

static void run_program(unsigned seed, bool watches)
{
    unsigned count = seed % 3 ? 1 : MOST_LANES;
    struct lane lanes[MOST_LANES];
    pthread_t threads[MOST_LANES];
    char *logs[MOST_LANES];
    size_t sizes[MOST_LANES];
    for (unsigned i = 0; i < count; i++) {
        lanes[i] = (struct lane){.random = (seed * MOST_LANES + i) * 0x9e3779b97f4a7c15U,
                                 .alone = count == 1,
                                 .watches = watches,
                                 .log = open_memstream(&logs[i], &sizes[i])};
        EXPECT(lanes[i].log && pthread_create(&threads[i], NULL, run_lane, &lanes[i]) == 0);
    }
    printf("seed %u:", seed);
    for (unsigned i = 0; i < count; i++) {
        pthread_join(threads[i], NULL);
        fclose(lanes[i].log);
        fputs(logs[i], stdout);
        free(logs[i]);
    }
    putchar('\n');
}

int main(int argc, char **argv)
{
    EXPECT(argc >= 3);
    unsigned first = (unsigned)strtoul(argv[1], NULL, 10);
    unsigned count = (unsigned)strtoul(argv[2], NULL, 10);
    kit_start();
    for (unsigned seed = first; seed < first + count; seed++) {
        if (seed / BATCH % LONG_RUN_PERIOD == LONG_RUN_PERIOD - 1)
            reach_steady_state(2 * MIB);
        run_program(seed, argc == 3);
    }
    return 0;
}
