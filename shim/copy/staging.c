/* 1. Hold back other threads' work on the stream, and new stream captures. The driver does both, so
 *    nothing ever sees half a copy.
 * 2. Wait for the stream's earlier work, as the driver does for a copy of this size.
 * 3. Pass the chunks through the ring. Threads move them on the host's side. The caller has the
 *    device move them on the program's own stream, where they are ordered as one copy would be and
 *    need no hardware queue that it would not. */
#include "copy/staging.h"

#include "base/clock.h"
#include "base/lock.h"
#include "base/settings.h"
#include "base/sizes.h"
#include "base/state.h"
#include "cache/stream_capture.h"
#include "cache/submit_lock.h"
#include "copy/host_side.h"
#include "copy/workers.h"
#include "record/stopwatch.h"

#include <errno.h>
#include <sys/mman.h>

enum {
    WORTH_A_START = 64 << 20, /* the driver copies that much while the ring is pinned */
    LEAST_CHUNK = 512 << 10,
    HUGE_PAGE = 2 << 20,
};

static struct {
    atomic_bool taken; /* whoever sets it owns the rest, and the threads */
    size_t seen;       /* bytes that could have been staged */
    char *ring;
    size_t cursor; /* where the last copy's slots ended */
    bool refused;  /* the ring cannot be used */
    struct events {
        uint64_t made_for; /* a context's id */
        CUevent done[RING_SLOTS];
    } events[MAX_DEVICES]; /* by the context's number */
} staging;

/* The memory is ours, so it outlives the context that has pinned it. */
static bool pin_ring(void)
{
    if (!staging.ring) {
        char *mapping = mmap(NULL, RING_SIZE + HUGE_PAGE, PROT_READ | PROT_WRITE,
                             MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (mapping == MAP_FAILED)
            return false;
        staging.ring = mapping + -(uintptr_t)mapping % HUGE_PAGE;
        madvise(staging.ring, RING_SIZE, MADV_HUGEPAGE);
        madvise(staging.ring, RING_SIZE, MADV_DONTFORK);
    }
    unsigned type = 0;
    driver_pointer_attribute(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, (uintptr_t)staging.ring);
    staging.refused =
        !type && DRIVER(cuMemHostRegister_v2)(staging.ring, RING_SIZE, CU_MEMHOSTREGISTER_PORTABLE);
    return !staging.refused;
}

/* They are kept, since making or destroying one would wait for any copy that the driver has begun
 * meanwhile. They end with their context. */
static const CUevent *events_of(const struct context *context)
{
    struct events *events = &staging.events[context->number % MAX_DEVICES];
    if (events->made_for != context->id)
        *events = (struct events){.made_for = context->id};
    for (CUevent *event = events->done; event < events->done + RING_SLOTS; event++) {
        if (!*event && DRIVER(cuEventCreate)(event, CU_EVENT_DISABLE_TIMING))
            return NULL;
    }
    return events->done;
}

static CUresult start_rows(const struct copy *copy, uint64_t device, char *slot, size_t width,
                           size_t rows)
{
    if (rows == 1)
        return copy->upload ? DRIVER(cuMemcpyHtoDAsync_v2)(device, slot, width, copy->stream)
                            : DRIVER(cuMemcpyDtoHAsync_v2)(slot, device, width, copy->stream);
    /* The driver ignores the address that the type does not name. */
    CUDA_MEMCPY2D both = {
        .srcMemoryType = copy->upload ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE,
        .srcHost = slot,
        .srcDevice = device,
        .srcPitch = copy->upload ? width : copy->device_pitch,
        .dstMemoryType = copy->upload ? CU_MEMORYTYPE_DEVICE : CU_MEMORYTYPE_HOST,
        .dstHost = slot,
        .dstDevice = device,
        .dstPitch = copy->upload ? copy->device_pitch : width,
        .WidthInBytes = width,
        .Height = rows,
    };
    return DRIVER(cuMemcpy2DAsync_v2)(&both, copy->stream);
}

/* A chunk is whole rows, or parts of at most two. */
static CUresult start_chunk(const struct copy *copy, const struct chunks *chunks, size_t chunk,
                            CUevent done)
{
    size_t at = chunk * chunks->size, end = smaller(at + chunks->size, copy_size(copy));
    CUresult result = CUDA_SUCCESS;
    for (char *slot = chunks_slot(chunks, chunk); !result && at < end;) {
        size_t x = at % copy->width, width = smaller(copy->width - x, end - at);
        size_t rows = width == copy->width ? (end - at) / width : 1;
        uint64_t device = copy->device + at / copy->width * copy->device_pitch + x;
        result = start_rows(copy, device, slot, width, rows);
        at += width * rows;
        slot += width * rows;
    }
    return result ? result : DRIVER(cuEventRecord)(done, copy->stream);
}

/* Whichever side fills the slots may be a whole ring ahead of the other. */
static CUresult pass_chunks(const struct copy *copy, const struct chunks *chunks,
                            const CUevent *events)
{
    size_t host_lead = copy->upload ? RING_SLOTS : 0, device_lead = RING_SLOTS - host_lead;
    size_t started = 0, finished = 0;
    for (uint64_t idle_since = 0; smaller(finished, host_side_done()) < chunks->count;) {
        CUresult result = CUDA_ERROR_NOT_READY;
        host_side_allow(finished + host_lead);
        if (state_exiting())
            return CUDA_ERROR_DEINITIALIZED;
        if (started < smaller(host_side_done() + device_lead, chunks->count)) {
            result = start_chunk(copy, chunks, started, events[started % RING_SLOTS]);
            started++;
        } else if (finished < started) {
            result = DRIVER(cuEventQuery)(events[finished % RING_SLOTS]);
            finished += !result;
        }
        if (result && result != CUDA_ERROR_NOT_READY)
            return result;
        if (!result || host_side_help())
            idle_since = 0;
        else
            workers_pause(&idle_since);
    }
    return CUDA_SUCCESS;
}

/* Smaller copies take turns in the ring, to find slots that have left the processor's cache. */
static struct chunks cut(const struct copy *copy)
{
    size_t total = copy_size(copy);
    size_t size = smaller(total, RING_SIZE) / RING_SLOTS / LEAST_CHUNK * LEAST_CHUNK;
    size = size ? size : LEAST_CHUNK;
    size -= size < copy->width ? 0 : size % copy->width;
    size_t count = (total + size - 1) / size, used = smaller(count, RING_SLOTS) * size;
    size_t start = staging.cursor + used <= RING_SIZE ? staging.cursor : 0;
    staging.cursor = (start + used + LEAST_CHUNK - 1) / LEAST_CHUNK * LEAST_CHUNK;
    return (struct chunks){staging.ring + start, size, count};
}

static bool move(const struct copy *copy, const CUevent *events, unsigned threads)
{
    struct chunks chunks = cut(copy);
    uint64_t began = clock_now();
    host_side_begin(copy, &chunks, threads);
    CUresult result = context_note_result(pass_chunks(copy, &chunks, events));
    host_side_end();
    if (!result)
        stopwatch_note_copy(copy->upload, copy_size(copy), clock_now() - began);
    else if (!state_exiting() && !driver_is_fault(result)) /* the device may still use the ring */
        staging.refused = DRIVER(cuStreamSynchronize)(copy->stream);
    return !result;
}

/* By a download of one byte, which has the side effects of the driver's own wait: unlike a sync, it
 * leaves cudaMallocAsync's pool its memory. */
static bool await_stream(const struct copy *copy)
{
    static char byte;
    CUresult result = copy->async || copy->stream != CU_STREAM_LEGACY
                          ? DRIVER(cuMemcpyDtoHAsync_v2)(&byte, copy->device, 1, copy->stream)
                          : DRIVER(cuMemcpyDtoH_v2)(&byte, copy->device, 1);
    /* CUDA allows it to return early. */
    if (!result && (result = DRIVER(cuStreamQuery)(copy->stream)) == CUDA_ERROR_NOT_READY)
        result = DRIVER(cuStreamSynchronize)(copy->stream);
    return !context_note_result(result);
}

/* Entered with the submit lock, exclusively. */
static bool copy_in_turn(const struct copy *copy, struct context *context, unsigned threads)
{
    if (state_exiting() || !stream_captures_block(context))
        return false;
    CUstreamCaptureMode mode = stream_capture_relax();
    const CUevent *events = pin_ring() ? events_of(context) : NULL;
    uint64_t id = context->id;
    submit_narrow_to(copy->stream);
    bool done = events && await_stream(copy) && contexts_try_lock_shared();
    if (done) {
        done = context->id == id && move(copy, events, threads);
        contexts_unlock();
    }
    if (!state_exiting())
        stream_capture_restore(mode);
    stream_captures_unblock(context);
    return done;
}

static unsigned threads_for(const struct copy *copy)
{
    staging.seen += copy_size(copy);
    bool pays = staging.seen >= WORTH_A_START || settings.options.copy_threads != OPTION_AUTO;
    return pays && !staging.refused ? workers_wanted() : 0;
}

bool staging_copy(const struct copy *copy, struct context *context, struct thread *thread)
{
    if (atomic_exchange(&staging.taken, true))
        return false;
    int error = errno, cancel;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel);
    unsigned threads = threads_for(copy);
    if (threads)
        submit_unlock_shared(thread);
    bool locked = threads && submit_try_lock_exclusive(true);
    bool done = locked && copy_in_turn(copy, context, threads);
    staging.taken = false;
    if (locked)
        submit_unlock_exclusive();
    if (threads && !done)
        submit_lock_shared(thread, copy->stream);
    pthread_setcancelstate(cancel, NULL);
    errno = error;
    return done;
}
