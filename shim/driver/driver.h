/* The driver's entry points: what kind of call each is, and where it is in this process. */
#pragma once

#include <cuda.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/* The hooked rows come first. */
enum row {
#define ROW(identifier, name, ...) identifier,
#include "driver/hooks.def"
    HOOKED_ROWS,
    LAST_HOOKED_ROW = HOOKED_ROWS - 1,
#include "driver/passthrough.def"
#undef ROW
    ROWS,
    NO_ROW = ROWS,
};

enum row_flags {
    SUBMITS = 1 << 0,    /* gives the device work, so it takes the submit lock */
    STOPS_POOL = 1 << 1, /* the driver serves every later call */
    IMPORTS = 1 << 2,    /* gives memory that the program may free but did not allocate */
    UNRECORDED = 1 << 3, /* allocates in a way that the ledger cannot follow */
    NO_SESSION = 1 << 4, /* does not count as using CUDA */
    ALLOCATES = 1 << 5,
    FREES = 1 << 6,
    PITCHED = 1 << 7, /* takes a width and a height, where other allocations take a size */
    PINS = 1 << 8,    /* the memory that it may lack is the host's */
    TO_HOST = 1 << 9,
    FROM_HOST = 1 << 10,
    RUNS_KERNEL = 1 << 11,
    MAY_END_CONTEXT = 1 << 12,
    STAGES = 1 << 13,     /* a copy that the library may make itself */
    CONFIGURED = 1 << 14, /* its stream is inside a CUlaunchConfig */
    STALLS = 1 << 15,     /* like any copy or memset, it waits for a pageable copy's end */
    LOADS_CODE = 1 << 19, /* may take memory for a kernel, but is too common to be measured */

    /* For the rows of driver objects. */
    INDIRECT = 1 << 20,   /* the argument points to the handle */
    MEASURED = 1 << 21,   /* its bytes are what the driver takes during the call */
    NO_CONTEXT = 1 << 22, /* it outlives the context in which it was made */
    IS_MEMORY = 1 << 23,  /* its handle is an address, which cuMemFree may be given */
    IS_ARRAY = 1 << 24,
};

enum {
    MAX_DEVICES = 64,
};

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
void *driver_own(enum row row); /* the driver's own definition, whoever else hooks it */
void *driver_export(const char *name);
bool driver_contains(const void *address);
bool driver_has_unknown_api(void); /* whether it exports more than queries that have no row */

enum row driver_row_named(const char *name);

/* The flags of an entry point that has no row, as far as its name tells. 0 for a mere query. */
unsigned driver_guess_flags(const char *name);

/* Where several entry points share the address, it prefers the one called `name`. */
enum row driver_row_at(const void *address, const char *name);

static inline bool driver_is_entry_name(const char *name)
{
    return name[0] == 'c' && name[1] == 'u' && name[2] >= 'A' && name[2] <= 'Z';
}

/* Whether the file is the driver, or a library that works with it from the inside. */
bool driver_is_part(const char *path);

/* Whether a code tells of a fault that the context will report from now on. */
bool driver_is_fault(CUresult result);

/* One attribute of a pointer. The value is left alone if the driver does not know the pointer. */
void driver_pointer_attribute(void *value, CUpointer_attribute attribute, uint64_t address);

/* The start of the driver's allocation around `address`, or 0. */
uint64_t driver_allocation_base(uint64_t address);

/* The runtime calls cuCtxGetCurrent in every one of its calls. While this is set, the stub for that
 * jumps straight here. */
extern const void *_Atomic driver_context_shortcut;
void driver_allow_context_shortcut(bool allowed);
