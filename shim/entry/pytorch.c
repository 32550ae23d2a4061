/* PyTorch's allocator tells its profiler of every block, through functions that its libraries
 * import from each other. Those of ours with the same names come first, and pass each call on. */
#include "entry/pytorch.h"

#include "base/elf_image.h"
#include "base/hints.h"
#include "base/loader.h"
#include "base/settings.h"
#include "entry/stubs.h"
#include "hooks/pooled.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>

#define REPORT_USE "_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE"
#define REPORT_FAILURE "_ZN3c1027reportOutOfMemoryToProfilerElmmNS_6DeviceE"
#define POOL "PyTorch"

/* c10::Device. */
struct torch_device {
    int8_t type, index;
};

enum {
    TORCH_CUDA = 1,
};

#define EXPORTED_AS(name) __asm__(name) __attribute__((visibility("default")))

void pytorch_report_use(void *address, int64_t size, size_t allocated, size_t reserved,
                        struct torch_device device) EXPORTED_AS(REPORT_USE);
void pytorch_report_failure(int64_t size, size_t allocated, size_t reserved,
                            struct torch_device device) EXPORTED_AS(REPORT_FAILURE);
__attribute__((used)) struct detour detour_backward(void *first, void *second, void *caller);

/* The Python stack that last called backward(), or NULL. */
static struct stack *_Atomic backward_caller;

/* Where the calls from one module go on to. A process may have several copies of PyTorch. */
struct route {
    struct route *next;
    const char *name;
    uintptr_t start, end;
    void *function;
};

/* Never freed, since any thread may be reading them. */
static struct route *_Atomic routes;

struct search {
    struct route route;
    unsigned definitions;
};

static int examine(struct dl_phdr_info *module, size_t size, void *data)
{
    (void)size;
    struct search *search = data;
    void *found = elf_export(module, search->route.name);
    if (found && !loader_is_our_code(found) && !search->definitions++)
        search->route.function = found;
    for (int i = 0; i < module->dlpi_phnum; i++) {
        const Elf64_Phdr *segment = &module->dlpi_phdr[i];
        uintptr_t start = module->dlpi_addr + segment->p_vaddr;
        if (segment->p_type == PT_LOAD && search->route.start - start < segment->p_memsz) {
            search->route.start = start;
            search->route.end = start + segment->p_memsz;
        }
    }
    return 0;
}

/* Python loads PyTorch out of RTLD_NEXT's sight. dlsym is left for when there is a choice, since it
 * waits for other threads' constructors, and the caller may hold the allocator's lock. */
SLOW static void *find_route(const char *name, void *caller)
{
    struct search search = {{NULL, name, (uintptr_t)caller, (uintptr_t)caller + 1, NULL}, 0};
    loader_walk(examine, &search);
    void *own = search.definitions > 1 ? loader_dlsym_from(caller, name) : NULL;
    if (own)
        search.route.function = own;
    struct route *route = malloc(sizeof *route);
    if (route) {
        *route = search.route;
        while (!atomic_compare_exchange_weak(&routes, &route->next, route)) {
        }
    }
    return search.route.function;
}

static void *next(const char *name, void *caller)
{
    for (const struct route *route = routes; route; route = route->next) {
        if (route->name == name && (uintptr_t)caller - route->start < route->end - route->start)
            return route->function;
    }
    return find_route(name, caller);
}

void pytorch_after_dlclose(void)
{
    static atomic_ullong seen;
    unsigned long long unloads = routes ? loader_counts().unloads : seen;
    if (atomic_exchange(&seen, unloads) != unloads)
        routes = NULL;
}

static bool is_wanted(struct torch_device device)
{
    return device.type == TORCH_CUDA && settings.options.stack_depth;
}

static bool on_autograd_thread(void)
{
    static THREAD_LOCAL char name[16];
    if (SELDOM(!*name))
        prctl(PR_GET_NAME, name);
    return !memcmp(name, "pt_autograd", strlen("pt_autograd"));
}

static struct origin origin_of(const struct frame *frame)
{
    return (struct origin){frame, .by_python = true,
                           .outer = on_autograd_thread() ? backward_caller : NULL};
}

/* One run of code: between two tensors, PyTorch pushes all of ours out of the cache. */
__attribute__((flatten)) void pytorch_report_use(void *address, int64_t size, size_t allocated,
                                                 size_t reserved, struct torch_device device)
{
    struct frame frame = {.return_address = (uintptr_t)__builtin_return_address(0)};
    if (is_wanted(device) && size > 0)
        pooled_allocated(origin_of(&frame),
                         &(struct pooled){POOL, (uintptr_t)address, (size_t)size, device.index});
    else if (is_wanted(device))
        pooled_freed(POOL, (uintptr_t)address);
    __typeof__(&pytorch_report_use) onward = next(REPORT_USE, (void *)frame.return_address);
    if (onward)
        onward(address, size, allocated, reserved, device);
}

void pytorch_report_failure(int64_t size, size_t allocated, size_t reserved,
                            struct torch_device device)
{
    struct frame frame = {.return_address = (uintptr_t)__builtin_return_address(0)};
    if (is_wanted(device))
        pooled_failed(origin_of(&frame), &(struct pooled){POOL, 0, (size_t)size, device.index});
    __typeof__(&pytorch_report_failure) onward = next(REPORT_FAILURE, (void *)frame.return_address);
    if (onward)
        onward(size, allocated, reserved, device);
}

/* Engine::execute hands a backward pass to the autograd threads, which have no Python frames. It
 * begins in pytorch.S, so that its C++ arguments, result and exceptions pass untouched. */
struct detour detour_backward(void *first, void *second, void *caller)
{
    (void)first, (void)second;
    if (settings.options.stack_depth && !on_autograd_thread())
        backward_caller = pooled_python_stack();
    return (struct detour){.jump = next(PYTORCH_SPELLED(PYTORCH_BACKWARD), caller)};
}
