#include "symbols/stack.h"

#include "symbols/roles.h"

/* A launch calls a host function with the kernel's name, which calls nvcc's stub. The stub has the
 * kernel's mangled name in its own. An optimiser may have left the host function out. */
static bool is_kernels_host_function(const struct stack *stack, size_t index)
{
    const char *name = stack->frames.items[index]->short_name;
    for (size_t i = index; name && i-- && stack->frames.items[i]->role == ROLE_RUNTIME;) {
        const char *stub = stack->frames.items[i]->short_name, *colon = strrchr(name, ':');
        if (!stub || !starts_with(stub, "__device_stub__Z"))
            continue;
        name = colon ? colon + 1 : name;
        char *mangled = compose("%zu%s", strlen(name), name);
        bool found = strstr(stub, mangled);
        free(mangled);
        return found;
    }
    return false;
}

enum role stack_role(const struct stack *stack, size_t index)
{
    const struct frame *frame = stack->frames.items[index];
    if (frame->role != ROLE_PROGRAM)
        return frame->role;
    if (is_kernels_host_function(stack, index))
        return ROLE_RUNTIME;
    for (size_t i = index; i < stack->frames.count; i++) {
        const struct frame *caller = stack->frames.items[i];
        if (caller->role == ROLE_SYSTEM) /* pthread_once */
            continue;
        if (caller->file || caller->module != frame->module)
            break;
        if (caller->role == ROLE_CUDA_LIBRARY || (caller->role == ROLE_RUNTIME && !frame->function))
            return caller->role;
    }
    return ROLE_PROGRAM;
}

static size_t find_end(const struct stack *stack)
{
    const struct frame *const *all = stack->frames.items;
    size_t end = stack->frames.count;
    for (size_t i = end; i--;) {
        if (!all[i]->is_named && all[i]->short_name && !strcmp(all[i]->short_name, "main"))
            return i + 1;
    }
    /* A stripped program's _start has no name. It is the outermost frame, and calls libc. */
    if (!stack->truncated && end > 2 && !all[end - 1]->function &&
        all[end - 2]->role == ROLE_SYSTEM)
        end--;
    while (end > 1 && all[end - 1]->role == ROLE_SYSTEM)
        end--;
    return end;
}

/* The headline is the program's innermost frame. If a framework lies below it and it has no line,
 * the framework's innermost named frame says more. */
static size_t find_headline(const struct stack *stack)
{
    bool in_framework = false, named = false;
    size_t best = 0;
    for (size_t i = 0; i < stack->end; i++) {
        const struct frame *frame = stack->frames.items[i];
        enum role role = stack_role(stack, i);
        if (role == ROLE_PROGRAM && (!in_framework || frame->file))
            return i;
        if (role == ROLE_INTERPRETER && named)
            break;
        if (role == ROLE_FRAMEWORK && (!in_framework || (!named && frame->function))) {
            in_framework = true;
            named = frame->function;
            best = i;
        }
        /* With neither, use the outermost library function that has a name. */
        if (!in_framework && frame->function && role != ROLE_INTERPRETER && role != ROLE_SYSTEM)
            best = i;
    }
    return best;
}

/* An installed extension does not count as the program. */
static bool is_installed(const struct frame *frame)
{
    return role_of_source(CAPTURE_PYTHON, frame->module->path) != ROLE_PROGRAM;
}

/* With Python or Julia frames, the headline is the program's innermost frame that has a line.
 * Failing that, it is the innermost Python or
 * Julia frame. */
static size_t find_named_headline(const struct stack *stack, size_t first_named)
{
    for (size_t i = 0; i < stack->end; i++) {
        const struct frame *frame = stack->frames.items[i];
        if (frame->role == ROLE_PROGRAM && frame->file && (frame->is_named || !is_installed(frame)))
            return i;
    }
    return first_named;
}

bool frame_is_interpreter_glue(const struct frame *frame)
{
    return !frame->is_named && (frame->role == ROLE_INTERPRETER || !*frame->module->path);
}

void stack_build(struct stack *stack, const struct location *const *locations, size_t count,
                 bool truncated)
{
    *stack = (struct stack){.truncated = truncated};
    size_t inner = 0, first_named = SIZE_MAX;
    while (inner < count && !locations[inner]->frames.items->is_named)
        inner++;
    /* Python always calls through its interpreter. If the native frames do not end there, some are
     * missing. */
    stack->has_gap = truncated && inner && inner < count &&
                     locations[inner]->frames.items->is_python &&
                     !frame_is_interpreter_glue(locations[inner - 1]->frames.items);
    for (size_t i = 0; i < count; i++) {
        if (i == inner)
            first_named = stack->frames.count;
        for (size_t j = 0; j < locations[i]->frames.count; j++) {
            if (inner == count || !frame_is_interpreter_glue(&locations[i]->frames.items[j]))
                PUSH(stack->frames, &locations[i]->frames.items[j]);
        }
    }
    if (!stack->frames.count)
        return;
    stack->end = find_end(stack);
    stack->headline =
        first_named < stack->end ? find_named_headline(stack, first_named) : find_headline(stack);
}

const struct frame *stack_headline(const struct stack *stack)
{
    return stack->frames.count ? stack->frames.items[stack->headline] : NULL;
}

bool stack_is_informative(const struct stack *stack, size_t index)
{
    enum role role = stack_role(stack, index);
    return role == ROLE_PROGRAM || (role == ROLE_FRAMEWORK && stack->frames.items[index]->function);
}

bool stack_hides_caller(const struct stack *stack)
{
    for (size_t i = 0; i < stack->frames.count; i++) {
        const struct frame *frame = stack->frames.items[i];
        if (frame->is_named)
            return false;
        if (frame->role == ROLE_INTERPRETER)
            return true;
        if (stack_role(stack, i) == ROLE_PROGRAM && *frame->module->path && !is_installed(frame))
            return false;
    }
    return stack->truncated;
}

const struct frame *stack_callee(const struct stack *stack)
{
    for (size_t i = 0; i < stack->headline; i++) {
        if (stack_role(stack, i) == ROLE_FRAMEWORK && stack->frames.items[i]->function)
            return stack->frames.items[i];
    }
    return NULL;
}

uint64_t stack_hash_places(uint64_t hash, const struct stack *stack)
{
    for (size_t i = stack->headline; i < stack->end; i++)
        hash = hash_number(hash, stack->frames.items[i]->place);
    return hash;
}

bool frames_alike(const struct frame *a, const struct frame *b)
{
    return a == b || (a->file && b->file && a->line == b->line && !strcmp(a->file, b->file) &&
                      !strcmp(a->function, b->function));
}
