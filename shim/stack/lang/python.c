/* Why no lock is needed: only the thread itself changes its chain of frames, and it is here. Each
 * frame owns its code object, and what we read of that never changes. The one thing that another
 * thread can take away is the thread state of a daemon, after announcing that Python is shutting
 * down. CPython's own threads rely on that announcement, and so do we. */
#include "stack/lang/python.h"

#include "base/elf_image.h"
#include "base/hints.h"
#include "base/loader.h"
#include "base/lock.h"
#include "record/capture_writer.h"
#include "stack/lang/python_code.h"
#include "stack/lang/python_layout.h"

#include <assert.h>
#include <stdatomic.h>

enum {
    FINAL_RELEASE = 0xf0,
    OWNED_BY_GENERATOR = 1,
    /* From 3.12, this and above: no function's frame, but where an eval loop was entered. */
    OWNED_BY_C_STACK = 3,
    REFERENCE_TAG = 3, /* from 3.14, the low bits of a frame's pointer to its code are flags */
};

/* clang-format off */
static const struct python_layout layouts[] = {
    /*   thread    cframe   frame                 code                               string    no_gil */
    {10, {24, 48}, {0, 8},  {24, 32, 96, 0,  0},  {176, 104, 112, 40, 120, 0,   0},  {48, 72}, {0}},
    {11, {0,  56}, {8, 16}, {48, 32, 56, 69, 68}, {184, 112, 128, 72, 136, 168, 0},  {48, 72}, {0}},
    {12, {0,  56}, {0, 8},  {8,  0,  56, 70, 0},  {192, 112, 128, 68, 136, 176, 92}, {40, 56}, {0}},
    {13, {72, 0},  {0, 0},  {8,  0,  56, 70, 0},  {200, 112, 128, 68, 136, 184, 0},  {40, 56}, {0}},
    {14, {72, 0},  {0, 0},  {8,  0,  56, 74, 0},  {208, 112, 128, 68, 136, 192, 0},  {40, 56}, {0}},
    {14, {72, 0},  {0, 0},  {8,  0,  56, 78, 0},  {232, 128, 144, 84, 152, 208, 0},  {40, 56}, {16, 224, 72}},
    {15, {72, 0},  {0, 0},  {8,  0,  56, 74, 0},  {208, 112, 128, 68, 136, 192, 0},  {40, 56}, {0}},
    {15, {72, 0},  {0, 0},  {8,  0,  56, 78, 0},  {232, 128, 144, 84, 152, 208, 0},  {40, 56}, {16, 224, 72}},
};
/* clang-format on */

struct interpreter {
    bool loaded;
    const struct python_layout *layout; /* NULL unless we can read it */
    uintptr_t start, end;
    const void *(*thread_state)(void);
    int (*is_finalizing)(void);
    unsigned long long changes; /* the loads and unloads before it was looked for */
};

static struct interpreter python;

/* The size of a code object tells a release's builds apart, and rules out those that we do not
 * know, such as one that traces references. */
static const struct python_layout *layout_of(const struct dl_phdr_info *module)
{
    const void *code_type = elf_export(module, "PyCode_Type");
    if (!code_type)
        return NULL;
    const unsigned long *stated = elf_export(module, "Py_Version"); /* from 3.11 */
    unsigned long version = stated ? *stated : elf_export(module, "Py_NewRef") ? 0x030a00f0 : 0;
    for (size_t i = 0; i < sizeof layouts / sizeof *layouts; i++) {
        size_t size =
            PYTHON_FIELD(size_t, code_type, PYTHON_TYPE_BASIC_SIZE + layouts[i].no_gil.growth);
        if (version >> 16 == 0x300 + layouts[i].minor && (version & 0xffff) >= FINAL_RELEASE &&
            size == layouts[i].code.size)
            return &layouts[i];
    }
    return NULL;
}

static int examine(struct dl_phdr_info *module, size_t size, void *data)
{
    (void)size;
    struct interpreter *found = data;
    found->loaded |= strstr(module->dlpi_name, "libpypy") != NULL;
    if (*module->dlpi_name && !strstr(module->dlpi_name, "libpython"))
        return 0;
    found->thread_state = elf_export(module, "PyGILState_GetThisThreadState");
    if (!found->thread_state)
        return 0;
    found->loaded = true;
    found->is_finalizing = elf_export(module, "Py_IsFinalizing");
    if (!found->is_finalizing)
        found->is_finalizing = elf_export(module, "_Py_IsFinalizing");
    found->layout = found->is_finalizing ? layout_of(module) : NULL;
    for (int i = 0; i < module->dlpi_phnum; i++) {
        const Elf64_Phdr *segment = &module->dlpi_phdr[i];
        if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X))
            continue;
        if (!found->start)
            found->start = module->dlpi_addr + segment->p_vaddr;
        found->end = module->dlpi_addr + segment->p_vaddr + segment->p_memsz;
    }
    return 1;
}

__attribute__((noinline)) bool python_find(void)
{
    struct loader_counts counts = loader_counts();
    struct interpreter found = {.changes = counts.loads + counts.unloads};
    global_lock();
    if (found.changes > python.changes) {
        global_unlock();
        loader_walk(examine, &found);
        global_lock();
        if (found.changes > python.changes)
            python = found;
    }
    bool readable = python.layout;
    if (python.loaded && !readable)
        capture->notes |= CAPTURE_NOTE_UNKNOWN_PYTHON;
    global_unlock();
    return readable;
}

unsigned python_first_step(const struct trace *trace)
{
    assert(lock_held(LOCK_GLOBAL));
    for (unsigned i = 0; python.layout && i < trace->depth; i++) {
        if (trace->steps[i].address > python.start && trace->steps[i].address <= python.end)
            return i;
    }
    return trace->depth;
}

/* Without the GIL, a thread may run its own copy of the instructions. Another thread may replace
 * the array of copies and free the old one, so an entry counts only if the array has stayed. */
static const char *first_instruction(const struct python_layout *layout, const void *frame,
                                     const char *code)
{
    int copy = SELDOM(layout->no_gil.copy) ? PYTHON_FIELD(int, frame, layout->no_gil.copy) : 0;
    if (!copy)
        return code + layout->code.size;
    const struct copies {
        size_t count;
        const char *entries[];
    } * copies, *_Atomic const *current = (const void *)(code + layout->no_gil.copies);
    const char *first;
    do {
        copies = *current;
        first = copies->entries[copy];
        atomic_thread_fence(memory_order_acquire);
    } while (copies != *current);
    return first;
}

/* In bytes. Negative for a frame that Python itself would not show, since it has not begun. */
static ptrdiff_t position(const struct python_layout *layout, const void *frame, const char *code)
{
    if (layout->minor == 10)
        return 2 * (ptrdiff_t)PYTHON_FIELD(int, frame, layout->frame.instruction);
    ptrdiff_t offset = PYTHON_FIELD(char *, frame, layout->frame.instruction) -
                       first_instruction(layout, frame, code);
    bool begun = offset >= 2 * (ptrdiff_t)PYTHON_FIELD(int, code, layout->code.first_traceable) ||
                 PYTHON_FIELD(char, frame, layout->frame.owner) == OWNED_BY_GENERATOR;
    return begun ? offset : -1;
}

/* The innermost frame and C frame. False if there is none, or they cannot be trusted. */
static bool find_top(const struct python_layout *layout, const void **frame, const void **cframe)
{
    const void *thread = python.thread_state();
    if (!thread || python.is_finalizing())
        return false;
    *frame = layout->thread.frame ? PYTHON_FIELD(void *, thread, layout->thread.frame) : NULL;
    *cframe = layout->thread.cframe ? PYTHON_FIELD(void *, thread, layout->thread.cframe) : NULL;
    atomic_thread_fence(memory_order_acquire);
    if (python.is_finalizing())
        return false;
    if (!layout->thread.frame && *cframe)
        *frame = PYTHON_FIELD(void *, *cframe, layout->cframe.frame);
    return *frame;
}

const struct python_frames *python_frames(unsigned most)
{
    assert(lock_held(LOCK_GLOBAL));
    static struct python_frames found;
    const struct python_layout *layout = python.layout;
    const void *frame, *cframe;
    found.count = found.truncated = 0;
    if (!layout || !find_top(layout, &frame, &cframe))
        return &found;

    unsigned anchored = 0;
    for (; frame; frame = PYTHON_FIELD(void *, frame, layout->frame.previous)) {
        if (layout->minor >= 12 &&
            PYTHON_FIELD(char, frame, layout->frame.owner) >= OWNED_BY_C_STACK) {
            while (anchored < found.count)
                found.anchors[anchored++] = (uintptr_t)frame;
            continue;
        }
        const char *code = PYTHON_FIELD(char *, frame, layout->frame.code);
        code -= (uintptr_t)code & REFERENCE_TAG;
        ptrdiff_t offset = position(layout, frame, code);
        if (offset >= 0 && found.count == most) {
            found.truncated = true;
            if (layout->minor < 12 || anchored == found.count)
                break;
        } else if (offset >= 0) {
            uint32_t reference = python_code_frame(layout, code, (uint32_t)offset);
            found.references[found.count] = reference;
            found.anchors[found.count] = (uintptr_t)cframe;
            found.count += reference != 0;
        }
        bool enters = layout->minor == 10 ||
                      (layout->minor == 11 && PYTHON_FIELD(bool, frame, layout->frame.is_entry));
        if (enters && cframe)
            cframe = PYTHON_FIELD(void *, cframe, layout->cframe.previous);
    }
    return &found;
}
