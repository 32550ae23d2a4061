/* PyTorch's allocator tells its profiler of every block, through functions that its libraries
 * import from each other. Those of ours with the same names come first, and pass each call on. */
#include "entry/pytorch.h"

#include "base/elf_image.h"
#include "base/hints.h"
#include "base/loader.h"
#include "base/settings.h"
#include "entry/stubs.h"
#include "hooks/pooled.h"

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

struct search {
    const char *name;
    void *found;
};

static int find_definition(struct dl_phdr_info *module, size_t size, void *data)
{
    (void)size;
    struct search *search = data;
    void *found = elf_export(module, search->name);
    search->found = loader_is_our_code(found) ? NULL : found;
    return search->found != NULL;
}

/* Python loads PyTorch out of dlsym's sight. */
static void *next(void *_Atomic *known, const char *name)
{
    if (SELDOM(!*known)) {
        struct search search = {name, NULL};
        loader_walk(find_definition, &search);
        *known = search.found;
    }
    return *known;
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

void pytorch_report_use(void *address, int64_t size, size_t allocated, size_t reserved,
                        struct torch_device device)
{
    static void *_Atomic known;
    struct frame frame = {.return_address = (uintptr_t)__builtin_return_address(0)};
    if (is_wanted(device) && size > 0)
        pooled_allocated(origin_of(&frame),
                         &(struct pooled){POOL, (uintptr_t)address, (size_t)size, device.index});
    else if (is_wanted(device))
        pooled_freed(POOL, (uintptr_t)address);
    __typeof__(&pytorch_report_use) onward = next(&known, REPORT_USE);
    if (onward)
        onward(address, size, allocated, reserved, device);
}

void pytorch_report_failure(int64_t size, size_t allocated, size_t reserved,
                            struct torch_device device)
{
    static void *_Atomic known;
    struct frame frame = {.return_address = (uintptr_t)__builtin_return_address(0)};
    if (is_wanted(device))
        pooled_failed(origin_of(&frame), &(struct pooled){POOL, 0, (size_t)size, device.index});
    __typeof__(&pytorch_report_failure) onward = next(&known, REPORT_FAILURE);
    if (onward)
        onward(size, allocated, reserved, device);
}

/* Engine::execute hands a backward pass to the autograd threads, which have no Python frames. It
 * begins in pytorch.S, so that its C++ arguments, result and exceptions pass untouched. */
struct detour detour_backward(void *first, void *second, void *caller)
{
    static void *_Atomic known;
    (void)first, (void)second, (void)caller;
    if (settings.options.stack_depth && !on_autograd_thread())
        backward_caller = pooled_python_stack();
    return (struct detour){.jump = next(&known, PYTORCH_SPELLED(PYTORCH_BACKWARD))};
}
