#include "model/caveats.h"

#include "model/ranks.h"
#include "shared/python_versions.h"

#include <inttypes.h>

/* Gaps and notes that the tool infers. They lie above the capture's 32 bits of flags. */
#define GAP_NO_EXIT (UINT64_C(1) << 32)
#define GAP_RUNNING (UINT64_C(1) << 33)
#define GAP_UNKNOWN (UINT64_C(1) << 34)
#define NOTE_NO_OBJECTS (UINT64_C(1) << 32)

enum {
    MAX_MODULE_NOTES = 3
};

struct caveat {
    uint64_t flag;
    const char *text;
};

static const struct caveat gaps[] = {
    {GAP_RUNNING, "the process is still running, so it may yet free what it holds"},
    {GAP_NO_EXIT, "the process did not reach its exit handlers: it is still running, was killed, "
                  "crashed, or was replaced by exec"},
    {CAPTURE_GAP_UNSEEN, "CUDA was initialised, but by a route that gpushim cannot see"},
    {CAPTURE_GAP_BYPASSED, "some allocations or frees bypassed gpushim"},
    {CAPTURE_GAP_HOST_MEMORY, "gpushim ran out of host memory, so blocks or sites are missing"},
    {CAPTURE_GAP_DISK, "the capture could not grow (is the disk full?), so sites are missing"},
    {CAPTURE_GAP_SITE_LIMIT,
     "the capture reached its size limit, so sites are missing; lower GPUSHIM_STACK_DEPTH"},
    {CAPTURE_GAP_INTERRUPTED, "a signal handler called exit in the middle of a CUDA call"},
    {CAPTURE_GAP_GRAPH_MEMORY, "a graph allocates memory that was not seen to be freed"},
    {CAPTURE_GAP_GUARDS_UNREAD,
     "the process ended by _exit, so its guards and freed blocks were not checked a last time"},
    {GAP_UNKNOWN, "the capture gives a reason that only a newer gpushim knows"},
};

static const struct caveat notes[] = {
    {CAPTURE_NOTE_STACKS_OFF,
     "stacks are off (GPUSHIM_STACK_DEPTH=0): sites have no names, and no rule can match them"},
    {CAPTURE_NOTE_NO_LIBUNWIND,
     "libunwind could not be loaded, so stacks came from glibc's much slower backtrace"},
    {CAPTURE_NOTE_UNKNOWN_PYTHON, "this Python's frames cannot be read, so sites have no Python "
                                  "lines and may stand for several: use " PYTHON_VERSIONS},
    {CAPTURE_NOTE_FAULT, "a kernel faulted, and later CUDA calls, frees included, failed"},
    {CAPTURE_NOTE_SUDDEN_EXIT, "the process ended by _exit, which runs no destructor or atexit "
                               "handler: what those would have freed counts as leaked"},
    {CAPTURE_NOTE_INIT_FAILED, "cuInit failed, so the program could not use a GPU"},
    {NOTE_NO_OBJECTS, "an older gpushim made this capture, and did not track streams, events, "
                      "graphs or other objects"},
};

static uint64_t gaps_of(const struct process *process)
{
    uint64_t unknown = process->gaps;
    for (size_t i = 0; i < LENGTH(gaps); i++)
        unknown &= ~gaps[i].flag;
    uint64_t unfinished = process->seen_running ? GAP_RUNNING : GAP_NO_EXIT;
    return process->gaps | (process->exited ? 0 : unfinished) | (unknown ? GAP_UNKNOWN : 0);
}

static uint64_t notes_of(const struct process *process)
{
    uint64_t moot = process->leaked.blocks ? 0 : CAPTURE_NOTE_SUDDEN_EXIT;
    return (process->notes & ~moot) | (process->tracks_objects ? 0 : NOTE_NO_OBJECTS);
}

static uint32_t error_code(const struct process *process, const struct caveat *caveat)
{
    if (caveat->flag == CAPTURE_NOTE_FAULT)
        return process->fault_code;
    return caveat->flag == CAPTURE_NOTE_INIT_FAILED ? process->init_code : 0;
}

/* Adds the caveat once, however many processes it applies to. */
static void add_caveat(const struct model *model, strings *list, const struct caveat *caveat,
                       uint64_t (*flags_of)(const struct process *))
{
    const struct process *first = NULL;
    size_t count = 0;
    for (size_t i = 0; i < model->processes.count; i++) {
        if ((flags_of(&model->processes.items[i]) & caveat->flag) && !count++)
            first = &model->processes.items[i];
    }
    if (!first)
        return;

    uint32_t code = flags_of == notes_of ? error_code(first, caveat) : 0;
    char *text = code ? compose("%s (error %" PRIu32 ")", caveat->text, code) : copy(caveat->text);
    if (model->processes.count == 1)
        PUSH(*list, copy(text));
    else if (count == 1)
        PUSH(*list, compose("pid %" PRIu32 ": %s", first->pid, text));
    else
        PUSH(*list, compose("pid %" PRIu32 " and %zu more: %s", first->pid, count - 1, text));
    free(text);
}

/* Says why the module gave no names or lines. NULL if there is nothing that the user could fix. */
static char *module_note(const struct model *model, const struct module *module)
{
    if (module->unnamed)
        return compose("%s %s, so its frames have no names or lines", module->path,
                       module->problem);
    if (module->problem && module->locations)
        return compose("%s %s, so its names and lines are those saved at the run", module->path,
                       module->problem);
    for (size_t i = 0; *module->path && i < model->sites.count; i++) {
        const struct frame *frame = stack_headline(&model->sites.items[i]->stack);
        if (!frame || frame->module != module || frame->role != ROLE_PROGRAM || frame->file)
            continue;
        if (frame->function)
            return compose("%s has no line information: compile it with -g", module->name);
        return compose(
            "%s is stripped: for names and lines, compile it with -g and do not strip it",
            module->name);
    }
    return NULL;
}

static void add_module_notes(struct model *model)
{
    size_t count = 0;
    for (const struct module *module = model->modules; module; module = module->hh.next) {
        char *note = module_note(model, module);
        if (note && !strings_have(&model->notes, note) && count++ < MAX_MODULE_NOTES)
            PUSH(model->notes, note);
        else
            free(note);
    }
    if (count > MAX_MODULE_NOTES)
        PUSH(model->notes, compose("%zu more of the binaries gave no lines of their own",
                                   count - MAX_MODULE_NOTES));
}

static void add_truncation_note(struct model *model)
{
    for (size_t i = 0; i < model->sites.count; i++) {
        const struct stack *stack = &model->sites.items[i]->stack;
        const struct frame *frame = stack_headline(stack);
        if (frame && stack->truncated && frame->role != ROLE_PROGRAM &&
            frame->role != ROLE_FRAMEWORK) {
            PUSH(model->notes,
                 copy("some stacks end before the program's own code: raise GPUSHIM_STACK_DEPTH"));
            return;
        }
    }
}

/* Completes "their allocations and leaks cannot be seen". */
static const char *way_inside(const struct model *model, const char *pool)
{
    if (!strcmp(pool, "RMM"))
        return ". gpushim cannot turn it off: have the program use RMM's cuda_memory_resource "
               "(CudaMemoryResource in Python)";
    if (model_has_note(model, CAPTURE_NOTE_POOLS_OFF))
        return ". It could not be turned off, because this version or the program overrides the "
               "setting";
    if (!strcmp(pool, "XLA"))
        return " without --no-framework-pools, which can make JAX 9 times slower";
    if (!strcmp(pool, "CuPy"))
        return " unless `gpushim run` or `check` starts Python, without -I, -E or -S";
    return " without --no-framework-pools, which slows PyTorch by up to a third, breaks CUDA "
           "graphs "
           "and makes memory_allocated() read 0";
}

static char *pool_note(const struct model *model, const char *pool)
{
    return compose("%s's own pool hides its arrays: their allocations and leaks cannot be seen%s",
                   pool, way_inside(model, pool));
}

static void add_unseen_releases(struct model *model)
{
    for (size_t i = 0; i < model->unknown_calls.count; i++)
        PUSH(model->incomplete_reasons,
             compose("the program uses %s, which gpushim does not know and cannot record",
                     model->unknown_calls.items[i]));
    for (size_t i = 0; i < model->sites.count; i++) {
        if (model->sites.items[i]->in_doubt.blocks) {
            PUSH(model->incomplete_reasons,
                 copy("some blocks are in doubt: a call after the driver's teardown held them, "
                      "and may have been a free"));
            return;
        }
    }
}

void caveats_collect(struct model *model)
{
    for (size_t i = 0; i < LENGTH(gaps); i++)
        add_caveat(model, &model->incomplete_reasons, &gaps[i], gaps_of);
    add_unseen_releases(model);
    for (size_t i = 0; i < LENGTH(notes); i++)
        add_caveat(model, &model->notes, &notes[i], notes_of);
    for (size_t i = 0; i < model->pools.count; i++)
        PUSH(model->notes, pool_note(model, model->pools.items[i]));
    char *missing = ranks_missing(model);
    if (missing)
        PUSH(model->notes, missing);
    add_module_notes(model);
    add_truncation_note(model);
}
