#include "program.h"

#include <string.h>

enum {
    STEPS = 60,
    DELAY_US = 300,
    LEGACY = 0,
};

static unsigned pick(struct lane *lane, unsigned choices)
{
    lane->random = lane->random * 6364136223846793005U + 1442695040888963407U;
    return (unsigned)(lane->random >> 33) % choices;
}

#define NOTE(lane, value) fprintf((lane)->log, " %s=%u", __func__, (unsigned)(value))

static void settle(struct lane *lane, int stream, int becomes)
{
    for (int i = 0; i < BUFFERS; i++) {
        if (stream == IDLE || lane->buffers[i].stream == stream)
            lane->buffers[i].stream = becomes;
    }
}

/* A live buffer that `stream` can use without a race, or NULL. */
static struct buffer *usable(struct lane *lane, int stream, bool to_read)
{
    for (unsigned i = 0, first = pick(lane, BUFFERS); i < BUFFERS; i++) {
        struct buffer *buffer = &lane->buffers[(first + i) % BUFFERS];
        if (buffer->address && (buffer->stream == IDLE || buffer->stream == stream) &&
            (buffer->known || !to_read))
            return buffer;
    }
    return NULL;
}

static CUdeviceptr end_of(const struct buffer *buffer, unsigned end)
{
    return buffer->address + end * (buffer->size - USED);
}

static void create(struct lane *lane, struct buffer *buffer)
{
    static const size_t sizes[] = {512, 1000, 4 * KIB, 70000, MIB, MIB + 4, 2 * MIB, 5 * MIB};
    size_t size = sizes[pick(lane, LENGTH(sizes))];
    /* A block below 2 MiB may get the old bytes of a page that another such block keeps. */
    bool zero = lane->alone || size >= 2 * MIB;
    for (int i = 0; size < 2 * MIB && i < BUFFERS; i++)
        zero &= !lane->buffers[i].address || lane->buffers[i].size >= 2 * MIB;
    *buffer = (struct buffer){allocate(size), size, zero, IDLE};
}

static void free_address(void *address)
{
    OK(cuMemFree(*(CUdeviceptr *)address));
}

static void destroy(struct lane *lane, struct buffer *buffer)
{
    if (pick(lane, 8))
        free_address(&buffer->address);
    else
        on_another_thread(free_address, &buffer->address);
    if (lane->alone && !pick(lane, 8))
        NOTE(lane, pick(lane, 2) ? cuMemFree(buffer->address)
                                 : cuMemsetD8Async(buffer->address, 1, 4, NULL));
    buffer->address = 0;
    settle(lane, IDLE, IDLE);
}

static void toggle(struct lane *lane)
{
    struct buffer *buffer = &lane->buffers[pick(lane, BUFFERS)];
    if (buffer->address)
        destroy(lane, buffer);
    else
        create(lane, buffer);
}

/* The free is here only for its wait. */
static void free_something(struct lane *lane)
{
    struct buffer *buffer = &lane->buffers[pick(lane, BUFFERS)];
    if (!buffer->address)
        create(lane, buffer);
    destroy(lane, buffer);
}

static void write_on(struct lane *lane, int stream)
{
    struct buffer *out = usable(lane, stream, false), *in = usable(lane, stream, true);
    unsigned how = pick(lane, 4), value = 1 + pick(lane, 1000), delay = pick(lane, 2) * DELAY_US;
    if (!out)
        return;
    CUstream handle = lane->streams[stream];
    for (unsigned end = 0; end < 2; end++) {
        if (how == 0)
            OK(cuMemsetD32Async(end_of(out, end), value, USED / 4, handle));
        else if (how == 1 && in && in != out)
            OK(cuMemcpyDtoDAsync(end_of(out, end), end_of(in, end), USED, handle));
        else
            OK(mix(handle, end_of(out, end), in ? end_of(in, end) : 0, USED, value, delay * !end));
    }
    out->known = true;
    out->stream = stream;
    if (in)
        in->stream = stream;
}

static void write_somewhere(struct lane *lane)
{
    write_on(lane, (int)pick(lane, STREAMS));
}

static void read_back(struct lane *lane)
{
    const struct buffer *buffer = usable(lane, LEGACY, true);
    if (buffer)
        NOTE(lane, word_at(end_of(buffer, pick(lane, 2))));
}

static void read_through_a_free(struct lane *lane)
{
    int stream = (int)pick(lane, STREAMS);
    const struct buffer *buffer = usable(lane, stream, true);
    uint32_t word = 0;
    if (!buffer || !lane->watches)
        return;
    OK(cuMemcpyDtoHAsync(&word, buffer->address, sizeof word, lane->streams[stream]));
    free_something(lane);
    NOTE(lane, word);
}

/* All that lies between a buffer's two ends, up and down again, by any form of copy. */
static void copy_large(struct lane *lane)
{
    int stream = (int)pick(lane, STREAMS);
    struct buffer *buffer = usable(lane, stream, true);
    if (!buffer || buffer->size < 5 * MIB)
        return;
    CUstream handle = lane->streams[stream];
    size_t width = 300 + pick(lane, 5000), pitch = width + pick(lane, 2) * 24;
    size_t rows = buffer->size / pitch - pick(lane, 200), size = rows * pitch;
    unsigned char *host = malloc(buffer->size + 64), *start = host + pick(lane, 64);
    EXPECT(host);
    memset(host, (int)pick(lane, 256), buffer->size + 64);
    for (size_t at = 0; at < size; at += 1000)
        start[at] = (unsigned char)(at / 1000);
    CUDA_MEMCPY2D rectangle = {.srcMemoryType = CU_MEMORYTYPE_DEVICE,
                               .srcDevice = buffer->address,
                               .srcPitch = pitch,
                               .dstMemoryType = CU_MEMORYTYPE_HOST,
                               .dstHost = start,
                               .dstPitch = width,
                               .WidthInBytes = width,
                               .Height = rows};
    bool blocks = stream == LEGACY && pick(lane, 2);
    NOTE(lane, cuMemcpyHtoDAsync(buffer->address + 1, start, buffer->size, handle));
    OK(blocks ? cuMemcpyHtoD(buffer->address, start, size)
              : cuMemcpyHtoDAsync(buffer->address, start, size, handle));
    OK(mix(handle, buffer->address, buffer->address, USED, 1, DELAY_US));
    if (pick(lane, 2))
        OK(blocks ? cuMemcpy2D(&rectangle) : cuMemcpy2DAsync(&rectangle, handle));
    else
        OK(blocks ? cuMemcpyDtoH(start, buffer->address, size)
                  : cuMemcpyDtoHAsync(start, buffer->address, size, handle));
    uint32_t hash = 0;
    for (size_t at = 0; at < size; at += 250)
        hash = hash * 31 + start[at];
    NOTE(lane, hash);
    free(host);
    settle(lane, stream, IDLE);
}

static void query_after_a_free(struct lane *lane)
{
    /* A default stream's query would depend on the other lanes. */
    int stream = STREAMS - 1 - (int)pick(lane, 2);
    write_on(lane, stream);
    OK(cuEventRecord(lane->event, lane->streams[stream]));
    free_something(lane);
    if (lane->watches)
        NOTE(lane,
             pick(lane, 2) ? cuEventQuery(lane->event) : cuStreamQuery(lane->streams[stream]));
}

static void synchronize(struct lane *lane)
{
    int from = (int)pick(lane, STREAMS), to = (int)pick(lane, STREAMS + 2);
    OK(cuEventRecord(lane->event, lane->streams[from]));
    if (to < STREAMS)
        OK(cuStreamWaitEvent(lane->streams[to], lane->event, 0));
    else
        OK(to % 2 ? cuEventSynchronize(lane->event) : cuStreamSynchronize(lane->streams[from]));
    settle(lane, from, to < STREAMS ? to : IDLE);
}

static void inspect(struct lane *lane)
{
    const struct buffer *buffer = &lane->buffers[pick(lane, BUFFERS)];
    CUdeviceptr base;
    size_t size;
    if (!buffer->address)
        return;
    OK(cuMemGetAddressRange(&base, &size, buffer->address + pick(lane, (unsigned)buffer->size)));
    NOTE(lane, size + base - buffer->address);
    NOTE(lane, cuMemFree(buffer->address + 256));
    NOTE(lane, cuMemsetD8Async(buffer->address + size - 4, 0, 5 + pick(lane, 8), NULL));
}

static void set_word(void *word)
{
    atomic_store((atomic_uint *)word, 1);
}

static void watch_from_the_host(struct lane *lane)
{
    int stream = (int)pick(lane, STREAMS);
    const struct buffer *buffer = usable(lane, stream, true);
    atomic_uint *pinned, called = 0;
    if (!lane->watches || !buffer)
        return;
    if (pick(lane, 2)) {
        write_on(lane, stream);
        OK(cuLaunchHostFunc(lane->streams[stream], set_word, &called));
        free_something(lane);
        NOTE(lane, called);
        return;
    }
    OK(cuMemAllocHost((void **)&pinned, sizeof *pinned));
    OK(mix(lane->streams[stream], (uintptr_t)pinned, buffer->address, 4, 1, DELAY_US));
    free_something(lane);
    NOTE(lane, *pinned);
    OK(cuMemFreeHost(pinned));
}

static void capture(struct lane *lane)
{
    int stream = STREAMS - 1;
    struct buffer *target = usable(lane, stream, true);
    if (!lane->alone || !target)
        return;
    CUstream handle = lane->streams[stream];
    CUdeviceptr extra = 0;
    CUgraph graph = NULL;
    OK(cuStreamBeginCapture(handle, (CUstreamCaptureMode)pick(lane, 3)));
    OK(mix(handle, target->address, target->address, USED, 1, DELAY_US));
    if (pick(lane, 2)) {
        NOTE(lane, cuMemAlloc(&extra, 2 * MIB));
        NOTE(lane, extra ? cuMemFree(extra) : 0);
    }
    NOTE(lane, cuStreamEndCapture(handle, &graph));
    if (graph && lane->watches) {
        CUgraphExec executable;
        OK(cuGraphInstantiate(&executable, graph, 0));
        OK(cuGraphLaunch(executable, handle));
        target->stream = stream;
        free_something(lane);
        OK(cuGraphExecDestroy(executable));
    }
    if (graph)
        OK(cuGraphDestroy(graph));
}

static void set_up(struct lane *lane)
{
    lane->streams[LEGACY] = CU_STREAM_LEGACY;
    lane->streams[1] = CU_STREAM_PER_THREAD;
    OK(cuStreamCreate(&lane->streams[2], CU_STREAM_DEFAULT));
    for (int i = 3; i < STREAMS; i++)
        lane->streams[i] = new_stream();
    lane->event = new_event();
    memset(lane->buffers, 0, sizeof lane->buffers);
}

static void reset(struct lane *lane)
{
    /* Seldom, since a real one takes a good part of a second. */
    if (!lane->alone || pick(lane, 40))
        return;
    OK(cuDevicePrimaryCtxReset(0));
    NOTE(lane, cuMemAlloc(&(CUdeviceptr){0}, 2 * MIB));
    kit_start();
    set_up(lane);
}

void lane_run(struct lane *lane)
{
    static void (*const steps[])(struct lane *) = {toggle,
                                                   toggle,
                                                   toggle,
                                                   toggle,
                                                   toggle,
                                                   toggle,
                                                   write_somewhere,
                                                   write_somewhere,
                                                   write_somewhere,
                                                   write_somewhere,
                                                   write_somewhere,
                                                   read_back,
                                                   read_back,
                                                   read_back,
                                                   synchronize,
                                                   query_after_a_free,
                                                   inspect,
                                                   copy_large,
                                                   capture,
                                                   reset,
                                                   read_through_a_free,
                                                   watch_from_the_host};
    set_up(lane);
    for (int i = 0; i < STEPS; i++)
        steps[pick(lane, LENGTH(steps))](lane);

    free_something(lane);
    for (struct buffer *buffer = lane->buffers; buffer < lane->buffers + BUFFERS; buffer++) {
        if (buffer->address && buffer->known)
            NOTE(lane, word_at(end_of(buffer, 0)) ^ 2 * word_at(end_of(buffer, 1)));
        OK(cuMemFree(buffer->address));
    }
    for (int i = 2; i < STREAMS; i++)
        OK(cuStreamDestroy(lane->streams[i]));
    OK(cuEventDestroy(lane->event));
}
