/* Replays allocation traces on the pool alone, without a GPU, and prints how many requests would
 * reach the driver and how much memory would be held.
 *
 * A trace has one call a line: `a BYTES` allocates, `f N` frees the Nth allocation, from 0. */
#include "heap.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define DEVICE_BYTES (80 * GiB)

/* The pool's targets, which tests/bench requires of every trace in traces/. */
#define MOST_MISSES 0.025  /* the share of requests that may reach the driver */
#define HELD_FACTOR 2.25   /* held memory stays under this times the program's own peak... */
#define HELD_EXTRA_MIB 256 /* ...plus this */

struct blocks {
    struct pool_block **list;
    size_t count, room;
};

static bool play(struct heap *heap, struct blocks *blocks, const char *line)
{
    char *end;
    if (!line[0] || line[1] != ' ')
        return false;
    size_t number = strtoull(line + 2, &end, 10);
    if (end == line + 2 || end[strspn(end, " \r\n")])
        return false;
    if (line[0] == 'f' && number < blocks->count && blocks->list[number]) {
        heap_free(heap, blocks->list[number]);
        blocks->list[number] = NULL;
        return true;
    }
    if (line[0] != 'a' || !number || number > POOL_MAX_SIZE)
        return false;
    if (blocks->count == blocks->room) {
        blocks->room = 2 * blocks->room + 1024;
        struct pool_block **list = reallocarray(blocks->list, blocks->room, sizeof *list);
        if (!list)
            return false;
        blocks->list = list;
    }
    blocks->list[blocks->count++] = heap_alloc(heap, number);
    return true;
}

static void print_row(const char *path, const struct heap *heap)
{
    double misses = (double)heap->misses / (double)heap->requests;
    double peak = (double)heap->budget.peak / MiB, held = (double)heap->peak_held / MiB;
    double bound = HELD_FACTOR * peak + HELD_EXTRA_MIB;
    printf("| %s | %zu | %.2f%% | %.0f MiB | %.0f MiB | %.0f MiB | %s |\n", basename(path),
           heap->requests, 100 * misses, peak, held, bound,
           misses <= MOST_MISSES && held < bound ? "met" : "missed");
}

static bool replay(const char *path)
{
    FILE *file = fopen(path, "re");
    if (!file) {
        fprintf(stderr, "replay: %s: %s\n", path, strerror(errno));
        return false;
    }
    static struct heap heap;
    struct blocks blocks = {0};
    heap_init(&heap, DEVICE_BYTES);
    char line[64];
    size_t number = 0;
    bool valid = true;
    while (valid && fgets(line, sizeof line, file)) {
        number++;
        valid = play(&heap, &blocks, line);
    }
    fclose(file);
    valid = valid && heap.requests;
    if (valid)
        print_row(path, &heap);
    else
        fprintf(stderr, "replay: %s:%zu: expected `a BYTES`, or `f N` for a live allocation\n",
                path, number);
    for (size_t i = 0; i < blocks.count; i++) {
        if (blocks.list[i])
            heap_free(&heap, blocks.list[i]);
    }
    heap_destroy(&heap);
    free(blocks.list);
    return valid;
}

int main(int argc, char **argv)
{
    if (argc < 2) {
        fprintf(stderr, "usage: replay TRACE...\n");
        return 2;
    }
    printf("| Trace | Requests | To the driver | Bare peak | Held peak | Bound | Targets |\n"
           "|---|--:|--:|--:|--:|--:|---|\n");
    int status = 0;
    for (int i = 1; i < argc; i++)
        status = replay(argv[i]) ? status : 2;
    return status;
}
