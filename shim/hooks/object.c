/* Driver objects: all that a program makes and has to release, besides memory. */
#include "hooks/object.h"

#include "base/lock.h"
#include "base/state.h"
#include "cache/current.h"
#include "cache/footprint.h"
#include "exit/teardown.h"
#include "hooks/free.h"
#include "hooks/handlers.h"
#include "stack/sites.h"

#include <string.h>

static enum ledger_space space_of(const struct call *call)
{
    unsigned flags = call->hook->flags;
    return flags & IS_MEMORY ? LEDGER_ADDRESSES : flags & IS_ARRAY ? LEDGER_ARRAYS : LEDGER_OBJECTS;
}

static uint64_t handle_of(const struct call *call)
{
    uint64_t argument = call_argument(call, call->hook->arg);
    return call->hook->flags & INDIRECT && argument ? *(const uint64_t *)argument : argument;
}

/* A handle that is a small number means something only within its series and its context. */
static uint64_t numbered_key(enum series series, const struct context *context, uint32_t number)
{
    return (uint64_t)series << 56 | (uint64_t)(context ? context->number : 0) << 32 | number;
}

static uint64_t key_of(const struct call *call, uint64_t handle)
{
    if (!call->hook->series)
        return handle;
    return numbered_key(call->hook->series,
                        call->hook->flags & NO_CONTEXT ? NULL : current_context(),
                        (uint32_t)handle);
}

static void release(struct block *object)
{
    ledger_note_free(object);
    ledger_drop(object);
}

static struct block *find_live(enum ledger_space space, uint64_t key)
{
    struct block *block = ledger_find(space, key);
    return block && block->site_only && block->memory.state == POOL_LIVE ? block : NULL;
}

struct block *object_find_numbered(enum series series, uint64_t number)
{
    struct block *object = NULL;
    FOR_EACH_CONTEXT (context) {
        if (!object && number <= UINT32_MAX)
            object = find_live(LEDGER_OBJECTS, numbered_key(series, context, (uint32_t)number));
    }
    return object;
}

void object_record(const struct call *call, uint64_t handle, size_t bytes)
{
    teardown_watch();
    struct context *context = current_context();
    struct ledger_entry entry = {
        .space = space_of(call), .address = key_of(call, handle), .size = bytes};
    enum capture_kind kind = call->hook->kind;

    struct stack *stack = stacks_find_and_lock(call->frame);
    struct block *known = find_live(entry.space, entry.address);
    if (known && kind == CAPTURE_IPC) { /* opened again, so it has to be closed again */
        known->serial++;
    } else {
        if (known) /* the driver has released it along with something else */
            release(known);
        entry.site = sites_find(stack, kind, context_ordinal(context));
        entry.context =
            context && context->id && !(call->hook->flags & NO_CONTEXT) ? context : NULL;
        ledger_add(&entry);
    }
    global_unlock();
}

static struct block *claim_references(const struct call *call, uint64_t handle, unsigned count)
{
    uint64_t key = key_of(call, handle);
    global_lock();
    struct block *object = find_live(space_of(call), key);
    if (!object && call->hook->series && state_exiting()) /* the current context is not known */
        object = object_find_numbered(call->hook->series, handle);
    if (object && object->serial >= count) {
        object->serial -= count;
        object = NULL;
    } else if (object) {
        ledger_claim(object);
    }
    global_unlock();
    return object;
}

struct block *object_claim(const struct call *call, uint64_t handle)
{
    return claim_references(call, handle, 1);
}

void object_unclaim(struct block *claim)
{
    global_lock();
    if (claim)
        ledger_revive(claim);
    global_unlock();
}

void object_settle(const struct call *call, struct block *claim, CUresult result)
{
    if (!claim)
        return;
    if (call_did_free(result)) {
        global_lock();
        release(claim);
        global_unlock();
        return;
    }
    const struct stack *stack = stacks_find_and_lock(call->frame);
    bool survives = claim->listed;
    ledger_revive(claim);
    free_note_refused_block(stack, survives ? claim : NULL, result);
    global_unlock();
}

void object_give_away(uint64_t handle)
{
    global_lock();
    struct block *object = find_live(LEDGER_OBJECTS, handle);
    if (object)
        release(object);
    global_unlock();
}

bool object_first_launch(uint64_t handle)
{
    global_lock();
    struct block *graph = find_live(LEDGER_OBJECTS, handle);
    bool first = graph && !graph->launched;
    if (first)
        graph->launched = true;
    global_unlock();
    return first;
}

static size_t known_size(const struct call *call)
{
    size_t size = 0;
    if (call->hook->kind == CAPTURE_REGISTERED)
        size = call_argument(call, 1);
    else if (call->hook->flags & IS_MEMORY)
        driver_pointer_attribute(&size, CU_POINTER_ATTRIBUTE_RANGE_SIZE, handle_of(call));
    return size;
}

CUresult on_create(const struct call *call)
{
    size_t taken;
    CUresult result = call_forward_measured(call, call->hook->flags & MEASURED, &taken);
    if (!result)
        object_record(call, handle_of(call), taken + known_size(call));
    return result;
}

CUresult on_destroy(const struct call *call)
{
    struct block *claim = object_claim(call, handle_of(call));
    CUresult result = call_forward(call);
    object_settle(call, claim, result);
    return result;
}

/* The runtime loads the program's kernels for it, and unloads them by itself. It alone passes the
 * wrapper that nvcc puts around them. */
CUresult on_load_code(const struct call *call)
{
    enum {
        FATBIN_WRAPPER_MAGIC = 0x466243b1,
    };
    size_t taken;
    CUresult result = call_forward_measured(call, true, &taken);
    if (result)
        return result;
    if (!memcmp(call_pointer(call, 1), &(uint32_t){FATBIN_WRAPPER_MAGIC}, sizeof(uint32_t)))
        footprint_charge(call->frame, CAPTURE_FOR_CODE, taken);
    else
        object_record(call, handle_of(call), taken);
    return result;
}

static void add_references(uint64_t handle, uint64_t count)
{
    global_lock();
    struct block *object = find_live(LEDGER_OBJECTS, handle);
    if (object)
        object->serial += count;
    global_unlock();
}

CUresult on_user_object_create(const struct call *call)
{
    CUresult result = on_create(call);
    if (!result)
        add_references(handle_of(call), (unsigned)call_argument(call, 3) - 1);
    return result;
}

CUresult on_user_object_retain(const struct call *call)
{
    CUresult result = call_forward(call);
    if (!result)
        add_references(handle_of(call), (unsigned)call_argument(call, 1));
    return result;
}

/* The program releases its references, or moves them to a graph. The count follows the handle. */
CUresult on_user_object_release(const struct call *call)
{
    bool releases = !call->hook->arg || call_argument(call, 3) & CU_GRAPH_USER_OBJECT_MOVE;
    unsigned count = releases ? (unsigned)call_argument(call, call->hook->arg + 1) : 0;
    struct block *claim = claim_references(call, handle_of(call), count);
    CUresult result = call_forward(call);
    object_settle(call, claim, result);
    return result;
}

CUresult on_measured(const struct call *call)
{
    size_t taken;
    CUresult result = call_forward_measured(call, true, &taken);
    footprint_charge(call->frame, call->hook->cause, taken);
    return result;
}
