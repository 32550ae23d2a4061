#include "check/inspect.h"

#include "cache/clear.h"
#include "cache/order.h"
#include "cache/stream_capture.h"
#include "check/findings.h"
#include "check/inspect_ptx.h"
#include "record/stopwatch.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

enum {
    THREADS = 512,
    WARP = 32,
    MOST_BLOCKS = 512,
    BYTES_PER_THREAD = 16,
    SWEEPS_PER_LAUNCH = 16,
    CHUNK = 1 << 20,
};

/* Pinned, so that the kernels answer without a copy. Their input goes as parameters,
 * because reading it from here takes 1 us for each block of threads. */
struct inspect_results {
    uint64_t first_wrong[MOST_SWEEPS];
    struct hashes sums[MOST_BLOCKS * THREADS / WARP];
};

static uint64_t scramble(uint64_t word, uint64_t index)
{
    word = (word ^ (index + 1) * 0x9e3779b97f4a7c15) * 0xbf58476d1ce4e5b9;
    word = (word ^ word >> 29) * 0x94d049bb133111eb;
    return word ^ word >> 32;
}

static bool is_pointer(uint64_t word, const struct pointer_range ranges[3])
{
    return word - ranges[0].start < ranges[0].length || word - ranges[1].start < ranges[1].length ||
           word - ranges[2].start < ranges[2].length;
}

/* A sum, so that the kernel's threads can take the words in any order. */
void inspect_hash_host(const void *bytes, size_t size, uint64_t first_word,
                       const struct pointers *pointers, struct hashes *hashes)
{
    struct hashes sums = *hashes; /* which `bytes` cannot alias */
    for (size_t at = 0; at < size; at += sizeof(uint64_t), first_word++) {
        uint64_t word = 0;
        if (size - at >= sizeof word)
            memcpy(&word, (const char *)bytes + at, sizeof word);
        else
            memcpy(&word, (const char *)bytes + at, size - at);
        uint64_t scrambled = scramble(word, first_word);
        sums.exact += scrambled;
        if (SELDOM(is_pointer(word, pointers->ranges)))
            scrambled = scramble(0, first_word);
        sums.without_pointers += scrambled;
    }
    *hashes = sums;
}

static bool make_handles(struct watch_list *list)
{
    if (list->made_for == list->id)
        return true;
    list->sweep = list->hash = NULL;
    list->tried_module = false;
    if (DRIVER(cuStreamCreate)(&list->stream, CU_STREAM_NON_BLOCKING) ||
        DRIVER(cuEventCreate)(&list->event, CU_EVENT_DISABLE_TIMING))
        return false;
    list->made_for = list->id;
    return true;
}

static void load_module(struct watch_list *list)
{
    CUmodule module;
    list->tried_module = true;
    if (DRIVER(cuModuleLoadData)(&module, inspect_ptx) ||
        DRIVER(cuMemHostAlloc)((void **)&list->results, sizeof *list->results, 0) ||
        DRIVER(cuModuleGetFunction)(&list->hash, module, "gpushim_hash") ||
        DRIVER(cuModuleGetFunction)(&list->sweep, module, "gpushim_sweep")) {
        list->sweep = list->hash = NULL;
        global_lock();
        findings_status()->by_copies = true;
        global_unlock();
    }
}

/* Puts the stream behind the context's work. Loading a module may wait for that work too. */
static bool follow_context(struct watch_list *list, uint64_t deadline)
{
    assert(lock_held(LOCK_WATCH_LIST));
    if (list->context->faulted || !order_has_context_events() ||
        !stream_captures_block(list->context))
        return false;
    bool marked =
        make_handles(list) &&
        !context_note_result(DRIVER(cuCtxRecordEvent)(list->context->handle, list->event));
    stream_captures_unblock(list->context);
    if (!marked || ((deadline != NO_DEADLINE || !list->tried_module) &&
                    order_poll(list->event, NULL, deadline)))
        return false;
    if (!list->tried_module)
        load_module(list);
    return !DRIVER(cuStreamWaitEvent)(list->stream, list->event, 0);
}

static bool finish(const struct watch_list *list)
{
    uint64_t start = clock_now();
    CUresult result = DRIVER(cuStreamSynchronize)(list->stream);
    stopwatch_note_wait(clock_now() - start);
    return !context_note_result(result);
}

static unsigned blocks_for(size_t bytes)
{
    size_t blocks = bytes / (THREADS * BYTES_PER_THREAD) + 1;
    return blocks < MOST_BLOCKS ? (unsigned)blocks : MOST_BLOCKS;
}

static bool launch(const struct watch_list *list, CUfunction kernel, unsigned x, unsigned y,
                   void **arguments)
{
    return !context_note_result(
        DRIVER(cuLaunchKernel)(kernel, x, y, 1, THREADS, 1, 1, 0, list->stream, arguments, NULL));
}

static bool launch_sweeps(const struct watch_list *list, const struct sweep *sweeps, size_t count,
                          uint64_t *answers)
{
    struct sweep orders[SWEEPS_PER_LAUNCH] = {0};
    _Static_assert(sizeof orders == 640, "the kernel's parameter");
    size_t longest = 0;
    for (size_t i = 0; i < count; i++) {
        size_t length = sweeps[i].end - (sweeps[i].poisons_all ? 0 : sweeps[i].from);
        longest = length > longest ? length : longest;
        orders[i] = sweeps[i];
        answers[i] = NONE_WRONG;
    }
    return launch(list, list->sweep, blocks_for(longest), (unsigned)count,
                  (void *[]){orders, &answers});
}

static bool sweep_by_kernel(const struct watch_list *list, struct sweep *sweeps, size_t count)
{
    uint64_t *answers = list->results->first_wrong;
    bool launched = true;
    for (size_t i = 0; launched && i < count; i += SWEEPS_PER_LAUNCH) {
        size_t part = count - i < SWEEPS_PER_LAUNCH ? count - i : SWEEPS_PER_LAUNCH;
        launched = launch_sweeps(list, sweeps + i, part, answers + i);
    }
    if (!finish(list) || !launched)
        return false;
    for (size_t i = 0; i < count; i++)
        sweeps[i].first_wrong = answers[i];
    return true;
}

static bool read_back(const struct watch_list *list, void *chunk, uint64_t address, size_t size)
{
    return !DRIVER(cuMemcpyDtoHAsync_v2)(chunk, address, size, list->stream) && finish(list);
}

/* How many of these bytes, from that offset in their block, are poison. */
static size_t poison_length(const unsigned char *bytes, size_t size, uint64_t offset)
{
    size_t i = 0;
    while (i < size && bytes[i] == (unsigned char)(CLEAR_POISON >> (offset + i) % 2 * 8)) {
        if (++i == 2 && !memcmp(bytes, bytes + 2, size - 2))
            return size;
    }
    return i;
}

static bool sweep_by_copies(const struct watch_list *list, struct sweep *sweep,
                            unsigned char *chunk)
{
    for (uint64_t at = sweep->from; at < sweep->end && sweep->first_wrong == NONE_WRONG;
         at += CHUNK) {
        size_t size = sweep->end - at < CHUNK ? sweep->end - at : CHUNK;
        if (!read_back(list, chunk, sweep->address + at, size))
            return false;
        size_t sound = poison_length(chunk, size, at);
        if (sound < size)
            sweep->first_wrong = at + sound;
    }
    uint64_t from = sweep->poisons_all ? 0 : sweep->first_wrong;
    if (from == NONE_WRONG)
        return true;
    if (from % 2 && DRIVER(cuMemsetD8Async)(sweep->address + from++, (uint8_t)(CLEAR_POISON >> 8),
                                            1, list->stream))
        return false;
    return !clear_fill(list->stream, sweep->address + from, sweep->end - from, true) &&
           finish(list);
}

bool inspect_sweep(struct watch_list *list, struct sweep *sweeps, size_t count, uint64_t deadline)
{
    CUstreamCaptureMode mode = stream_capture_relax();
    bool read = follow_context(list, deadline);
    if (read && list->sweep) {
        read = sweep_by_kernel(list, sweeps, count);
    } else if (read) {
        unsigned char *chunk = malloc(CHUNK);
        for (size_t i = 0; read && i < count; i++)
            read = chunk && sweep_by_copies(list, &sweeps[i], chunk);
        free(chunk);
    }
    stream_capture_restore(mode);
    return read;
}

static bool hash_by_kernel(const struct watch_list *list, uint64_t address, size_t size,
                           struct hashes *hashes)
{
    struct hashes *sums = list->results->sums;
    struct pointers pointers = pointers_now();
    unsigned blocks = blocks_for(size);
    if (!launch(list, list->hash, blocks, 1, (void *[]){&address, &size, &sums, &pointers}) ||
        !finish(list))
        return false;
    for (unsigned warp = 0; warp < blocks * THREADS / WARP; warp++) {
        hashes->exact += sums[warp].exact;
        hashes->without_pointers += sums[warp].without_pointers;
    }
    return true;
}

static bool hash_by_copies(const struct watch_list *list, uint64_t address, size_t size,
                           struct hashes *hashes)
{
    void *chunk = malloc(CHUNK);
    struct pointers pointers = pointers_now();
    bool read = chunk;
    for (size_t at = 0; read && at < size; at += CHUNK) {
        size_t part = size - at < CHUNK ? size - at : CHUNK;
        read = read_back(list, chunk, address + at, part);
        if (read)
            inspect_hash_host(chunk, part, at / sizeof(uint64_t), &pointers, hashes);
    }
    free(chunk);
    return read;
}

bool inspect_hash(struct watch_list *list, uint64_t address, size_t size, struct hashes *hashes)
{
    *hashes = (struct hashes){0};
    CUstreamCaptureMode mode = stream_capture_relax();
    bool read = follow_context(list, NO_DEADLINE) &&
                (list->hash ? hash_by_kernel : hash_by_copies)(list, address, size, hashes);
    stream_capture_restore(mode);
    return read;
}
