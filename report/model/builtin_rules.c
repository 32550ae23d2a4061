#include "model/builtin_rules.h"

#include "base/pattern.h"
#include "shared/kinds.h"
#include "symbols/module.h"

enum test {
    ANY_FRAME,    /* a frame's short name matches */
    INSIDE_CALL,  /* the same, but only inside a CUDA library's call */
    NUMBA_FRAME,  /* the same, but only in Numba's binding of the driver */
    CALLER,       /* the CUDA library was called by the framework of this name */
    ENTRY_POINT,  /* the entry point's name matches */
    LIBRARY_CALL, /* any other allocation inside a CUDA library */
};

struct rule {
    enum test test;
    struct owner owner; /* no purpose means a leak; no name means the library called */
    const char *patterns[12];
};

/* The first rule that matches decides. If none does, the block is a leak. */
/* clang-format off */
static const struct rule rules[] = {
    {ANY_FRAME, {"PyTorch", "handles and workspaces", false},
     {"^at::cuda::getCurrentCUDA*Handle", "^at::cuda::*Workspace", "^at::native::getCudnnHandle"}},
    {ANY_FRAME, {"PyTorch", "memory pool", true},
     {"^c10::cuda::*::DeviceCachingAllocator::", "^c10::cuda::*::ExpandableSegment::",
      "^at::*CachingHostAllocator"}},
    {ANY_FRAME, {"CuPy", "memory pool", true}, {"^cupy.cuda.*MemoryPool."}},
    /* A binning resource keeps small blocks in fixed-size ones, and passes large ones on. */
    {ANY_FRAME, {"RMM", "memory pool", true},
     {"^rmm::*::pool_memory_resource", "^rmm::*::arena", "^rmm::*::fixed_size_memory_resource",
      "^rmm::*::stream_ordered_memory_resource", "^rmm.*.PoolMemoryResource.",
      "^rmm.*.ArenaMemoryResource.", "^rmm.*.FixedSizeMemoryResource.",
      "^rmm.*.BinningMemoryResource."}},
    /* Numba releases all of these by exit, but into a queue that it flushes only when it is full. */
    {NUMBA_FRAME, {"Numba", "queued frees", false},
     {"_attempt_allocation$", "memhostalloc$", "create_stream$", "create_event$",
      "^load_module_image", "^_module_finalizer$"}},
    {ANY_FRAME, {"XLA", "memory pool", true}, {"::BFCAllocator::"}},
    {ANY_FRAME, {"XLA", "process-wide state", false},
     {"^stream_executor::*::Init$", "^stream_executor::*::GetOrCreate"}},

    {CALLER, {"PyTorch", "handles and workspaces", false}, {NULL}},
    {CALLER, {"CuPy", "handles and plans", false}, {NULL}},
    {CALLER, {"XLA", "handles and plans", false}, {NULL}},

    {INSIDE_CALL, {NULL, "process-wide state", false}, {"pthread_once", "^std::call_once"}},
    /* The program asked for an object, and has a call to destroy it with. */
    {ENTRY_POINT, {NULL, NULL, false},
     {"Create", "Plan", "Alloc", "Malloc", "^ncclCommInit", "^ncclCommSplit", "^curandGenerate"}},
    {LIBRARY_CALL, {NULL, "process-wide state", false}, {NULL}},
};

/* Other libraries that keep objects for themselves. What the program forgets to destroy through
 * them still shows by its memory. */
static const struct {
    const char *name, *modules[12];
} keepers[] = {
    {"TensorRT", {"^libnvinfer*.so"}},
    {"NVIDIA's libraries",
     {"^libnvshmem*.so", "^libnvcomp*.so", "^libnvcuvid.so", "^libnvidia-*.so", "^libnvoptix.so",
      "^libnvimgcodec.so", "^libnvtiff.so", "^libcufile.so", "^libcustatevec.so",
      "^libcutensornet.so"}},
    {"MPI",
     {"^libmpi.so", "^libmpich*.so", "^libmpi_gtl*.so", "^libopen-pal.so", "^mca_*cuda*.so",
      "^libmca_common_cuda.so", "^libuct*.so", "^libucm*.so", "^libucc*.so", "^libfabric.so"}},
};
/* clang-format on */

/* The call into a CUDA library during which the block was allocated. */
struct library_call {
    const struct frame *entry;  /* NULL if there is none, or the stack does not show it whole */
    const struct frame *caller; /* the first frame above it outside the runtime and libc */
    size_t depth;               /* the number of frames up to and including the entry */
};

static struct library_call find_library_call(const struct stack *stack)
{
    struct library_call call = {0};
    for (size_t i = 0; i < stack->frames.count; i++) {
        enum role role = stack_role(stack, i);
        if (role == ROLE_CUDA_LIBRARY) {
            call.entry = stack->frames.items[i];
            call.depth = i + 1;
        } else if (role != ROLE_RUNTIME && role != ROLE_SUPPORT && role != ROLE_SYSTEM) {
            call.caller = stack->frames.items[i];
            break;
        }
    }
    if (call.caller ? stack->has_gap && call.caller->is_python : stack->truncated)
        call.entry = NULL;
    return call;
}

static bool names_match(const struct rule *rule, const struct frame *const *list, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        for (const char *const *pattern = rule->patterns; *pattern; pattern++) {
            if (pattern_matches(*pattern, list[i]->short_name) &&
                (rule->test != NUMBA_FRAME ||
                 pattern_matches("/numba/cuda/cudadrv/driver.py$", list[i]->file)))
                return true;
        }
    }
    return false;
}

static bool fits(const struct rule *rule, const struct stack *stack,
                 const struct library_call *call)
{
    if (rule->test == ANY_FRAME || rule->test == NUMBA_FRAME)
        return names_match(rule, stack->frames.items, stack->frames.count);
    if (!call->entry)
        return false;
    switch (rule->test) {
    case INSIDE_CALL:
        return names_match(rule, stack->frames.items, call->depth);
    case CALLER:
        return call->caller && call->caller->vendor &&
               !strcmp(call->caller->vendor, rule->owner.name);
    case ENTRY_POINT:
        return names_match(rule, &call->entry, 1);
    default:
        /* Without the library's symbols, a forgotten handle would look like the library's own
         * state. */
        return call->entry->function || !call->entry->module->unnamed;
    }
}

static struct owner owner_by_rules(const struct stack *stack, struct library_call call)
{
    for (const struct rule *rule = rules; rule < rules + LENGTH(rules); rule++) {
        if (!fits(rule, stack, &call))
            continue;
        struct owner owner = rule->owner;
        if (owner.purpose && !owner.name && call.entry)
            owner.name = call.entry->vendor;
        return owner;
    }
    return (struct owner){0};
}

/* CuPy's bindings of the C functions release nothing by themselves. */
static bool is_bare_binding(const struct stack *stack, size_t maker)
{
    for (size_t i = maker; i < stack->frames.count; i++) {
        const struct frame *frame = stack->frames.items[i];
        if (!strstr(frame->module->path, "/cupy_backends/"))
            return i > maker && stack_role(stack, i) == ROLE_PROGRAM;
    }
    return false;
}

/* A framework releases an object along with its wrapper. So one that is left is in a cache of its
 * own, or had a wrapper that lived until exit, as is usual in Python. */
static struct owner owner_of_object(const struct stack *stack, enum capture_kind kind,
                                    struct library_call call)
{
    size_t i = 0;
    for (; i < stack->frames.count; i++) {
        enum role role = stack_role(stack, i);
        if (role != ROLE_RUNTIME && role != ROLE_SUPPORT && role != ROLE_SYSTEM)
            break;
    }
    if (i == stack->frames.count)
        return (struct owner){0};
    const struct frame *maker = stack->frames.items[i];
    if (stack_role(stack, i) == ROLE_CUDA_LIBRARY) {
        /* Code that is loaded for the first handle stays for the next. A plan has its own. */
        bool stays = kind == CAPTURE_CODE &&
                     !(call.entry && pattern_matches("Plan", call.entry->short_name));
        const char *vendor = call.entry ? call.entry->vendor : maker->vendor;
        return (struct owner){stays ? vendor : NULL, "process-wide state", false};
    }
    if (maker->vendor && kind != CAPTURE_REGISTERED && !is_bare_binding(stack, i))
        return (struct owner){maker->vendor, "streams, events and code", false};
    for (size_t j = 0; j < LENGTH(keepers); j++) {
        for (const char *const *module = keepers[j].modules; *module; module++) {
            if (pattern_matches(*module, maker->module->name))
                return (struct owner){keepers[j].name, "streams, events and code", false};
        }
    }
    /* Triton loads its kernels through a helper that it compiles on the spot. */
    while (i + 1 < stack->frames.count && !stack->frames.items[i]->is_named)
        i++;
    if (kind == CAPTURE_CODE && pattern_matches("-packages/triton/", stack->frames.items[i]->file))
        return (struct owner){"Triton", "compiled kernels", false};
    return (struct owner){0};
}

struct owner builtin_rules_owner(const struct stack *stack, enum capture_kind kind)
{
    struct library_call call = find_library_call(stack);
    struct owner owner = owner_by_rules(stack, call);
    if (kind == CAPTURE_POOLED && owner.is_pool) /* every block comes through its pool */
        return (struct owner){0};
    return owner.name || !kind_is_object(kind) ? owner : owner_of_object(stack, kind, call);
}

const struct module *builtin_rules_missing_module(const struct stack *stack)
{
    for (size_t i = 0; i < stack->frames.count; i++) {
        const struct frame *frame = stack->frames.items[i];
        if (frame->vendor && !frame->function && frame->module->unnamed)
            return frame->module;
    }
    return NULL;
}
