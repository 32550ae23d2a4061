/* The driver's entry points: what kind of call each is, and where it is in this process. */
#pragma once

#include <cuda.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/* The hooked rows come first. */
enum row {
#define ROW(identifier, name, handler, flags) identifier,
#include "hooks.def"
    HOOKED_ROWS,
    LAST_HOOKED_ROW = HOOKED_ROWS - 1,
#include "harmless.def"
#undef ROW
    ROWS,
    NO_ROW = ROWS,
};

enum row_flags {
    SUBMITS = 1 << 0,    /* gives the device work, so it passes the gate */
    STOPS_POOL = 1 << 1, /* the driver serves every later call */
    IMPORTS = 1 << 2,    /* gives memory that the program may free but did not allocate */
    UNRECORDED = 1 << 3, /* allocates in a way that the ledger cannot follow */
    PER_THREAD = 1 << 4, /* stream 0 is the per-thread stream */
    NO_SESSION = 1 << 5, /* does not count as using CUDA */
    ALLOCATES = 1 << 6,
    FREES = 1 << 7,
    PINS = 1 << 8, /* the memory that it may lack is the host's */
    TO_HOST = 1 << 9,
    FROM_HOST = 1 << 10,
    WORDS_SHIFT = 12, /* four bits each */
    ARG_SHIFT = 16,
    SHAPE_SHIFT = 20,
    UNIT_SHIFT = 24,
};

/* The argument that the row's handler cares for, where rows differ in that. */
#define ARG(index) ((index) << ARG_SHIFT)

/* How a copy or a memset names its memory (transfer.h), and the size of a memset's elements. */
#define SHAPE(shape) (SHAPE_##shape << SHAPE_SHIFT)
#define UNIT(size) ((size) << UNIT_SHIFT)

/* How many words its arguments fill, if more than 6. No more of the stack may be read. */
#define WORDS(count) ((count) << WORDS_SHIFT)

/* An IPC handle or an EGL frame by value: 8 words on the stack, or a pointer. */
#ifdef __x86_64__
#define TAKES_64_BYTES WORDS(6 + 8)
#else
#define TAKES_64_BYTES 0
#endif

extern const char *const driver_names[ROWS];

/* Where each call would go without us: to a later preload that hooks it too, or to the driver.
 * NULL if the driver lacks it. */
extern void *_Atomic driver_next[ROWS];

/* The library's own calls. Spell `name` as it is exported, with its _v2. */
#define DRIVER(name) \
    ((__typeof__(&(name)))atomic_load_explicit(&driver_next[ROW_##name], memory_order_relaxed))

/* Finds the driver that the program has loaded, and never loads one. False without one. Asks the
 * loader until it has succeeded once. */
bool driver_bind(void);

/* The driver's handle, if `handle` is the library's own, which dlopen may have given for it. */
void *driver_meant_by(void *handle);

/* These need the driver bound. */
void *driver_own(enum row row);
void *driver_export(const char *name);
bool driver_contains(const void *address);
bool driver_has_strangers(void); /* whether it exports entry points that strangers.h is for */

enum row driver_row_named(const char *name);

/* The flags of an entry point that has no row, as far as its name tells. 0 for a mere query. */
unsigned driver_guess_flags(const char *name);

/* `name` settles between entry points that share an address. */
enum row driver_row_at(const void *address, const char *name);

static inline bool driver_is_entry_name(const char *name)
{
    return name[0] == 'c' && name[1] == 'u' && name[2] >= 'A' && name[2] <= 'Z';
}

/* Whether the file is the driver, or a library that works with it from the inside. */
bool driver_is_part(const char *path);

/* Whether a code tells of a fault that the context will report from now on. */
bool driver_is_fault(CUresult result);
