/* Lays memory out as the driver does, in pages of 2 MiB. Blocks of up to 1 MiB share pages, first
 * fit. A larger one takes whole pages, unless a shared one has room for it. A page reads zero when
 * it is mapped, and is unmapped with its last block. Device addresses are host addresses, so that
 * kernels can be plain C. */
#include "model.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    GRAIN = 512,
    SMALL_MAX = 1 << 20,
    PAGE = 2 << 20,
    GRAINS = PAGE / GRAIN,
    HOST_PAGE = 4096,
    HOST_MEMORY = 256 << 20,
};

struct page {
    struct allocation *large;
    struct allocation **grains; /* if it holds small blocks */
    unsigned used, first_free;
    CUcontext context;
    enum memory_kind kind;
};

static struct page *pages;
static size_t page_count;
static CUdeviceptr arena;
static uint64_t last_id;

static size_t units(size_t size, size_t unit)
{
    return (size + unit - 1) / unit;
}

static void reserve_arena(void)
{
    page_count = (DEVICES * setup.memory * 2 + HOST_MEMORY) / PAGE;
    pages = zeroed(page_count * sizeof *pages);
    void *mapping = mmap(NULL, (page_count + 1) * PAGE, PROT_READ | PROT_WRITE,
                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (mapping == MAP_FAILED)
        misuse("no address space for the devices' memory");
    madvise(mapping, (page_count + 1) * PAGE, MADV_NOHUGEPAGE);
    arena = units((uintptr_t)mapping, PAGE) * PAGE;
}

CUresult memory_charge(int device, size_t bytes)
{
    if (bytes > setup.memory - sim.used[device])
        return CUDA_ERROR_OUT_OF_MEMORY;
    sim.used[device] += bytes;
    return CUDA_SUCCESS;
}

/* As on the real driver, a call that takes memory is slow. */
CUresult memory_take_hidden_need(int device)
{
    TRY(memory_charge(device, sim.hidden_need));
    if (atomic_exchange(&sim.hidden_need, 0))
        usleep(50);
    return CUDA_SUCCESS;
}

void memory_refund(int device, size_t bytes)
{
    sim.used[device] -= bytes;
}

static size_t charge_for(enum memory_kind kind, size_t count)
{
    return kind == DEVICE_MEMORY || kind == ASYNC_MEMORY ? count * PAGE : 0;
}

static struct page *map_pages(size_t count, enum memory_kind kind)
{
    size_t run = 0, i = 0;
    for (; i < page_count && run < count; i++)
        run = pages[i].context ? 0 : run + 1;
    if (run < count || memory_charge(current()->device, charge_for(kind, count)))
        return NULL;
    for (size_t j = i - count; j < i; j++)
        pages[j] = (struct page){.context = current(), .kind = kind};
    return &pages[i - count];
}

static CUdeviceptr address_of(const struct page *page)
{
    return arena + (size_t)(page - pages) * PAGE;
}

static struct page *page_at(CUdeviceptr address)
{
    return address - arena < page_count * PAGE ? &pages[(address - arena) / PAGE] : NULL;
}

static void unmap_pages(struct page *first, size_t count)
{
    memory_refund(first->context->device, charge_for(first->kind, count));
    madvise((void *)address_of(first), count * PAGE, MADV_DONTNEED);
    if (first->kind == PINNED_MEMORY)
        mprotect((void *)address_of(first), count * PAGE, PROT_READ | PROT_WRITE);
    free(first->grains);
    memset(first, 0, count * sizeof *first);
}

static bool place_in(struct page *page, struct allocation *allocation)
{
    unsigned count = (unsigned)units(allocation->size, GRAIN), run = 0, i = page->first_free;
    for (; page->used + count <= GRAINS && i < GRAINS && run < count; i++)
        run = page->grains[i] ? 0 : run + 1;
    if (run < count)
        return false;
    for (unsigned j = i - count; j < i; j++)
        page->grains[j] = allocation;
    page->used += count;
    page->first_free = page->first_free == i - count ? i : page->first_free;
    allocation->base = address_of(page) + (size_t)(i - count) * GRAIN;
    return true;
}

static bool place_beside_others(struct allocation *allocation)
{
    for (struct page *page = pages; page < pages + page_count; page++) {
        if (page->grains && page->context == current() && page->kind == allocation->kind &&
            place_in(page, allocation))
            return true;
    }
    return false;
}

static bool place_small(struct allocation *allocation)
{
    struct page *page = map_pages(1, allocation->kind);
    if (page)
        page->grains = zeroed(GRAINS * sizeof *page->grains);
    return page && place_in(page, allocation);
}

static bool place_large(struct allocation *allocation)
{
    size_t count = units(allocation->size, PAGE);
    struct page *first = map_pages(count, allocation->kind);
    if (!first)
        return false;
    for (size_t i = 0; i < count; i++)
        first[i].large = allocation;
    allocation->base = address_of(first);
    return true;
}

CUresult memory_allocate(CUdeviceptr *address, size_t size, enum memory_kind kind)
{
    if (!pages)
        reserve_arena();
    if (size > page_count * PAGE)
        return CUDA_ERROR_OUT_OF_MEMORY;
    struct allocation *allocation = zeroed(sizeof *allocation);
    *allocation =
        (struct allocation){.size = size, .kind = kind, .context = current(), .id = ++last_id};
    if (!(size < PAGE && place_beside_others(allocation)) &&
        !(size <= SMALL_MAX ? place_small(allocation) : place_large(allocation))) {
        free(allocation);
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    sim.allocations++;
    *address = allocation->base;
    return CUDA_SUCCESS;
}

void memory_free(struct allocation *allocation)
{
    struct page *page = page_at(allocation->base);
    if (page->large) {
        unmap_pages(page, units(allocation->size, PAGE));
    } else {
        unsigned first = allocation->base % PAGE / GRAIN, count = units(allocation->size, GRAIN);
        memset(&page->grains[first], 0, count * sizeof *page->grains);
        page->first_free = first < page->first_free ? first : page->first_free;
        page->used -= count;
        if (!page->used)
            unmap_pages(page, 1);
    }
    sim.allocations--;
    free(allocation);
}

void memory_end_context(CUcontext context)
{
    for (struct page *page = pages; page < pages + page_count; page++) {
        if (page->context != context || page->kind == ASYNC_MEMORY)
            continue;
        if (page->large)
            memory_free(page->large);
        for (unsigned i = 0; page->grains && i < GRAINS; i++) {
            if (page->grains[i])
                memory_free(page->grains[i]);
        }
    }
}

struct allocation *memory_find(CUdeviceptr address, size_t size)
{
    const struct page *page = page_at(address);
    if (!page)
        return NULL;
    struct allocation *found = page->grains ? page->grains[address % PAGE / GRAIN] : page->large;
    return found && address - found->base + size <= found->size ? found : NULL;
}

static struct registration {
    CUdeviceptr base;
    size_t size;
    struct owner owner;
} registrations[16];

void memory_register(CUdeviceptr address, size_t size)
{
    registrations[sim.registrations++ % 16] = (struct registration){address, size, owner_now()};
}

static struct registration *registration_at(CUdeviceptr address)
{
    for (struct registration *one = registrations; one < registrations + 16; one++) {
        if (address - one->base < one->size && one->owner.context->id == one->owner.id)
            return one;
    }
    return NULL;
}

void memory_unregister(CUdeviceptr address)
{
    if (registration_at(address))
        registration_at(address)->size = 0;
}

bool memory_is_registered(CUdeviceptr address)
{
    return registration_at(address);
}

bool memory_is_pageable(CUdeviceptr address)
{
    return !page_at(address) && !registration_at(address);
}

bool memory_is_mapped(CUdeviceptr address, size_t size)
{
    const struct page *first = page_at(address), *last = page_at(address + size - 1);
    return (first && first->context && last && last->context) ||
           (setup.pageable && !first && address >= HOST_PAGE);
}

void memory_fill(CUdeviceptr address, uint32_t word, size_t size)
{
    /* Dropping pages keeps a test that clears gigabytes quick and small. */
    size_t dropped = !word && address % PAGE == 0 && size > SMALL_MAX ? size & -HOST_PAGE : 0;
    if (dropped)
        madvise((void *)address, dropped, MADV_DONTNEED);
    char *bytes = (char *)address + dropped;
    size -= dropped;
    memcpy(bytes, &word, size < sizeof word ? size : sizeof word);
    for (size_t done = sizeof word; done < size; done *= 2)
        memcpy(bytes + done, bytes, done < size - done ? done : size - done);
}
