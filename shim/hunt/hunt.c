#include "hunt/hunt.h"

#include "books.h"
#include "capture.h"
#include "clear.h"
#include "hunt/ground.h"
#include "order.h"
#include "say.h"
#include "session.h"
#include "sites.h"

#include <stdlib.h>

static bool guards(void)
{
    return settings.options.check == CHECK_GUARD;
}

static void survey_all(enum occasion occasion)
{
    FOR_EACH_CONTEXT (context)
        guard_survey(context, occasion, NULL);
}

/* Registered after session_watch_exit's handler, so the driver is still there. */
static void survey_at_exit(void)
{
    if (call_inside || session_state != SESSION_RUNNING || capture->pid != (uint32_t)getpid())
        return;
    call_inside = true;
    survey_all(AT_EXIT);
    call_inside = false;
}

static THREAD_LOCAL bool may_have_ended;

void hunt_before_context_end(struct context *context)
{
    may_have_ended = true;
    if (guards())
        guard_survey(context, BEFORE_CONTEXT_END, NULL);
}

/* Closes the books of the contexts that did end. The others keep their quarantine. */
static void after_context_end(void)
{
    may_have_ended = false;
    FOR_EACH_CONTEXT (context) {
        struct hunt_ground *ground = context->hunt;
        if (!ground || pthread_mutex_trylock(&ground->lock) != 0)
            continue;
        books_lock();
        watch_ground(context)->read_for_end = false;
        books_unlock();
        pthread_mutex_unlock(&ground->lock);
    }
}

void hunt_give_way(void)
{
    if (guards())
        survey_all(FOR_MEMORY);
}

static void poison_on_host(unsigned char *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++)
        bytes[i] = (unsigned char)(CLEAR_POISON >> i % 2 * 8);
}

/* Returns whether its padding is poison. A cache hit already is all poison if anything asks so. */
static bool fill(const struct call *call, const struct block *block)
{
    const struct pool_block *memory = &block->memory;
    enum capture_kind kind = block->site->kind;
    bool poison = settings.options.fill == FILL_POISON, is_new = !block->serial;
    size_t extent = block_extent(block);
    if (kind == CAPTURE_PINNED) {
        if (poison && is_new)
            poison_on_host((unsigned char *)memory->address, extent);
        return false;
    }
    /* Besides a reused block, one that shares a page with the quarantine can hold old bytes. */
    bool stale = block->padded || (kind == CAPTURE_DEVICE && memory->size < POOL_PAGE);
    bool zero = !poison && (settings.options.check == CHECK_DIGEST ||
                            (guards() && stale && settings.options.fill == FILL_AUTO));
    if (kind == CAPTURE_ASYNC) {
        CUstream stream = call_stream(call, call_pointer(call, call_index(call)));
        if (poison || zero)
            clear_fill(stream, memory->address, memory->size, poison);
        return false;
    }
    bool guarded = guards() && extent > memory->size, managed = kind == CAPTURE_MANAGED;
    if (!block->context)
        return false;
    size_t from = zero ? memory->size & ~(size_t)1 : 0; /* the pattern is two bytes long */
    if (is_new && (poison || guarded))
        guarded &= order_fill(block->context, memory->address + from, extent - from, true, managed);
    if (zero)
        order_fill(block->context, memory->address, memory->size, false, managed);
    return guarded;
}

static void take_up(const struct call *call, call_handler *usual)
{
    bool has_address = usual != on_array && usual != on_array_3d && usual != on_vmm_create;
    books_lock();
    const struct block *found =
        has_address ? ledger_find(LEDGER_ADDRESSES, *(uint64_t *)call_pointer(call, 0)) : NULL;
    struct block block = found ? *found : (struct block){0};
    books_unlock();
    if (!block.site)
        return;
    bool guarded = fill(call, &block);
    if (!settings.options.check)
        return;

    static atomic_bool surveys_at_exit;
    if (guards() && !atomic_exchange(&surveys_at_exit, true))
        atexit(survey_at_exit);
    books_lock();
    pointers_note(block.memory.address, block.memory.size);
    bool watchable = guards() ? guarded : block.context && block.site->kind != CAPTURE_PINNED;
    struct hunt_ground *ground = watchable ? watch_ground(block.context) : NULL;
    if (!ground || !watch_add(ground, &block))
        watch_unchecked(usual == on_alloc ? CAPTURE_UNCHECKED_NO_ROOM : CAPTURE_UNCHECKED_KIND,
                        block.site);
    books_unlock();
}

/* The ground of the live block at that address, locked, or NULL. */
static struct hunt_ground *lock_ground_of(uint64_t address, struct watch **watch)
{
    books_lock();
    struct block *block = ledger_find(LEDGER_ADDRESSES, address);
    bool live = block && block->memory.state == POOL_LIVE;
    struct hunt_ground *ground = live && block->context ? watch_ground(block->context) : NULL;
    /* Only a block that is all poison may go back to the cache, and guard_free sees to that. */
    if (live && guards() && !watch_find(address) && block->site &&
        block->site->kind == CAPTURE_DEVICE)
        block->memory.reusable = false;
    books_unlock();
    if (!ground)
        return NULL;
    pthread_mutex_lock(&ground->lock);
    books_lock();
    *watch = watch_find(address);
    books_unlock();
    if (*watch && !(*watch)->freed)
        return ground;
    pthread_mutex_unlock(&ground->lock);
    return NULL;
}

/* Unwinding takes the loader's lock, so it comes before a ground's. */
static uint32_t stack_of(const struct call *call)
{
    books_lock();
    uint32_t stack = sites_stack_reference(sites_stack(call->frame));
    books_unlock();
    return stack;
}

static CUresult release(const struct call *call, call_handler *usual)
{
    uint32_t stack = guards() ? stack_of(call) : 0;
    struct watch *watch;
    struct hunt_ground *ground = lock_ground_of(call_argument(call, 0), &watch);
    if (!ground)
        return usual(call);

    struct visit visit;
    bool done = false;
    if (usual == on_free && !order.exiting && context_enter(ground->context->handle, &visit)) {
        if (guards()) {
            done = guard_free(ground, watch, stack);
        } else {
            digest_block(ground, watch);
            watch->settled = true;
        }
        context_leave(&visit);
    }
    if (!done) {
        books_lock();
        struct block *block = ledger_find(LEDGER_ADDRESSES, watch->address);
        if (guards() && block && block->memory.state == POOL_LIVE)
            block->memory.reusable = false;
        if (!watch->settled)
            watch_unchecked(usual == on_free ? CAPTURE_UNCHECKED_BUSY : CAPTURE_UNCHECKED_KIND,
                            watch->site);
        watch_drop(ground, watch);
        books_unlock();
    }
    pthread_mutex_unlock(&ground->lock);
    return done ? CUDA_SUCCESS : usual(call);
}

static void after_launch(const struct call *call)
{
    static atomic_bool gave_up;
    books_lock();
    watch_note_launch(launch_counted);
    books_unlock();
    if (!guards() || !settings.options.check_launches || gave_up || order.captures)
        return;
    struct context *context = current_context();
    uint32_t stack = stack_of(call);
    uint64_t start = clock_now();
    if (context && !guard_survey(context, AFTER_LAUNCH, &stack) &&
        clock_now() - start >= PATIENCE) {
        gave_up = true;
        say("a kernel has run for %d s and may be waiting for the host; launches are not checked "
            "one by one from here on",
            (int)(PATIENCE / SECOND));
    }
}

CUresult hunt_call(const struct call *call, call_handler *usual)
{
    enum option_check check = settings.options.check;
    if (check) {
        books_lock();
        watch_status();
        books_unlock();
    }
    if (check && (usual == on_free || usual == on_free_async))
        return release(call, usual);

    launch_counted = NULL;
    CUresult result = usual(call);
    if (may_have_ended)
        after_context_end();
    struct transfer transfer;
    for (size_t i = 0; check && !order.exiting && transfer_of(call, i, &transfer); i++) {
        if (guards() && result == CUDA_ERROR_INVALID_VALUE)
            guard_explain_copy(call, &transfer);
        else if (!guards() && !result)
            digest_copy(call, &transfer);
    }
    if (result || order.exiting)
        return result;
    if (call->flags & ALLOCATES)
        take_up(call, usual);
    else if (check && launch_counted)
        after_launch(call);
    return result;
}
