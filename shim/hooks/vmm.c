/* Virtual memory management. Physical memory lives until its handle is released as often as it was
 * obtained, and every mapping of it is gone. Both are looked up before the call that ends them,
 * because afterwards another thread may be given the same handle or address. */
#include "hooks/handlers.h"

#include "base/lock.h"
#include "exit/teardown.h"
#include "hooks/free.h"
#include "record/capture_writer.h"
#include "record/ledger.h"
#include "stack/sites.h"

#include <stdlib.h>

struct physical {
    uint64_t handle;
    unsigned references;
    bool listed;
    struct block *block;
    UT_hash_handle hh;
};

struct mapping {
    uint64_t address;
    size_t size;
    struct physical *physical; /* NULL if it was not seen made */
    struct mapping *next;
    UT_hash_handle hh;
};

static struct physical *physicals;
static struct mapping *mappings;

static struct physical *find_physical(uint64_t handle)
{
    struct physical *physical;
    HASH_FIND(hh, physicals, &handle, sizeof handle, physical);
    return physical;
}

static void unlist(struct physical *physical)
{
    if (physical && physical->listed)
        HASH_DELETE(hh, physicals, physical);
    if (physical)
        physical->listed = false;
}

static void drop_reference(struct physical *physical)
{
    if (!physical || --physical->references)
        return;
    unlist(physical);
    ledger_note_free(physical->block);
    ledger_drop(physical->block);
    free(physical);
}

static bool add_physical(uint64_t handle, size_t size, struct capture_site *site)
{
    struct physical *physical = calloc(1, sizeof *physical);
    if (!physical)
        return false;
    unlist(find_physical(handle));
    physical->handle = handle;
    physical->references = 1;
    HASH_ADD(hh, physicals, handle, sizeof handle, physical);
    physical->listed = HASH_ADDED(physical);
    /* Its own address is the key: the handle may come back while a mapping keeps the memory. */
    struct ledger_entry entry = {
        .space = LEDGER_PHYSICAL, .address = (uintptr_t)physical, .size = size, .site = site};
    if (physical->listed && (physical->block = ledger_add(&entry)))
        return true;
    unlist(physical);
    free(physical);
    return false;
}

static int device_of(CUmemLocation location)
{
    enum {
        DEVICE_LOCALITY_DOMAIN = 6, /* from CUDA 13.5. Its id's first byte is the device */
    };
    if ((int)location.type == DEVICE_LOCALITY_DOMAIN)
        return location.id & 0xff;
    return location.type == CU_MEM_LOCATION_TYPE_DEVICE ? location.id : -1;
}

CUresult on_vmm_create(const struct call *call)
{
    const CUmemAllocationProp *properties = call_pointer(call, 2);
    CUresult result = call_forward_retrying(call);
    if (result)
        return result;
    teardown_watch();
    struct stack *stack = stacks_find_and_lock(call->frame);
    struct capture_site *site = sites_find(stack, CAPTURE_VMM, device_of(properties->location));
    if (!add_physical(*(uint64_t *)call_pointer(call, 0), call_argument(call, 1), site))
        capture_note_gap_locked(CAPTURE_GAP_HOST_MEMORY);
    global_unlock();
    return result;
}

/* Another process's memory, or a multicast object. Its size shows when it is mapped. */
CUresult on_vmm_import(const struct call *call)
{
    CUresult result = call_forward_retrying(call);
    if (result)
        return result;
    teardown_watch();
    uint64_t handle = *(uint64_t *)call_pointer(call, 0);
    struct stack *stack = stacks_find_and_lock(call->frame);
    struct physical *known = find_physical(handle);
    if (known)
        known->references++;
    else if (!add_physical(handle, 0, sites_find(stack, CAPTURE_IPC, -1)))
        capture_note_gap_locked(CAPTURE_GAP_HOST_MEMORY);
    global_unlock();
    return result;
}

CUresult on_vmm_retain(const struct call *call)
{
    CUresult result = call_forward_retrying(call);
    if (result)
        return result;
    global_lock();
    struct physical *physical = find_physical(*(uint64_t *)call_pointer(call, 0));
    if (physical)
        physical->references++;
    global_unlock();
    return result;
}

static void add_mapping(struct mapping *mapping)
{
    HASH_ADD(hh, mappings, address, sizeof mapping->address, mapping);
    if (HASH_ADDED(mapping))
        return;
    capture_note_gap_locked(CAPTURE_GAP_HOST_MEMORY);
    drop_reference(mapping->physical);
    free(mapping);
}

CUresult on_vmm_map(const struct call *call)
{
    CUresult result = call_forward_retrying(call);
    if (result)
        return result;
    struct mapping *mapping = calloc(1, sizeof *mapping);
    if (!mapping) {
        capture_note_gap(CAPTURE_GAP_HOST_MEMORY);
        return result;
    }
    mapping->address = call_argument(call, 0);
    mapping->size = call_argument(call, 1);
    global_lock();
    mapping->physical = find_physical(call_argument(call, 3));
    if (mapping->physical)
        mapping->physical->references++;
    if (mapping->physical && !mapping->physical->block->memory.size)
        ledger_set_size(mapping->physical->block, mapping->size);
    add_mapping(mapping);
    global_unlock();
    return result;
}

/* Takes out the mappings that start in a range, which may have holes. */
static struct mapping *take_mappings(uint64_t start, size_t size)
{
    struct mapping *taken = NULL, *mapping, *after;
    uint64_t at = start;
    for (; at - start < size; at += mapping->size) {
        HASH_FIND(hh, mappings, &at, sizeof at, mapping);
        if (!mapping)
            break;
        HASH_DELETE(hh, mappings, mapping);
        LL_PREPEND(taken, mapping);
    }
    if (at - start >= size)
        return taken;
    HASH_ITER (hh, mappings, mapping, after) {
        if (mapping->address - start < size) {
            HASH_DELETE(hh, mappings, mapping);
            LL_PREPEND(taken, mapping);
        }
    }
    return taken;
}

CUresult on_vmm_unmap(const struct call *call)
{
    global_lock();
    struct mapping *taken = take_mappings(call_argument(call, 0), call_argument(call, 1));
    global_unlock();
    CUresult result = call_forward(call);

    struct stack *refused = call_did_free(result) ? NULL : stacks_find(call->frame);
    struct mapping *mapping, *after;
    global_lock();
    LL_FOREACH_SAFE (taken, mapping, after) {
        if (refused) {
            free_note_refused_block(refused, mapping->physical ? mapping->physical->block : NULL,
                                    result);
            add_mapping(mapping);
            continue;
        }
        drop_reference(mapping->physical);
        free(mapping);
    }
    global_unlock();
    return result;
}

CUresult on_vmm_release(const struct call *call)
{
    global_lock();
    struct physical *physical = find_physical(call_argument(call, 0));
    if (physical)
        physical->references++;
    global_unlock();
    CUresult result = call_forward(call);
    struct stack *refused = call_did_free(result) ? NULL : stacks_find(call->frame);

    global_lock();
    if (physical && !refused && physical->references > 1)
        physical->references--;
    if (refused && result == CUDA_ERROR_INVALID_VALUE)
        sites_bad_free(refused, physical ? CAPTURE_FREED_TWICE : CAPTURE_FREED_UNKNOWN,
                       physical ? physical->block->site : NULL, result);
    else if (refused && physical)
        free_note_refused_block(refused, physical->block, result);
    drop_reference(physical);
    global_unlock();
    return result;
}
