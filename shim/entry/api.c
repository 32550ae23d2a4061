/* What a program can call through gpushim.h. */
#include "base/state.h"
#include "entry/startup.h"
#include "hooks/pooled.h"
#include "record/tests.h"

#define EXPORTED __attribute__((visibility("default")))

EXPORTED void gpushim_hook_allocated(const char *pool, const void *address, size_t size,
                                     int device);
EXPORTED void gpushim_hook_python_allocated(const char *pool, const void *address, size_t size,
                                            int device);
EXPORTED void gpushim_hook_freed(const char *pool, const void *address);
EXPORTED void gpushim_hook_test_begin(const char *name);
EXPORTED void gpushim_hook_test_end(void);

/* For the pytest plugin. */
EXPORTED bool gpushim_hook_test_share(bool sharing);
EXPORTED bool gpushim_hook_test_held(struct tests_array *arrays, size_t room);
EXPORTED void gpushim_hook_test_holder(uint64_t address, const char *holder);

static void allocated(const void *caller, bool by_python, struct pooled block)
{
    struct frame frame = {.return_address = (uintptr_t)caller};
    if (block.pool && block.address)
        pooled_allocated((struct origin){&frame, by_python, NULL}, &block);
}

void gpushim_hook_allocated(const char *pool, const void *address, size_t size, int device)
{
    allocated(__builtin_return_address(0), false,
              (struct pooled){pool, (uintptr_t)address, size, device});
}

/* For a pool that reports from Python, through ctypes. */
void gpushim_hook_python_allocated(const char *pool, const void *address, size_t size, int device)
{
    allocated(__builtin_return_address(0), true,
              (struct pooled){pool, (uintptr_t)address, size, device});
}

void gpushim_hook_freed(const char *pool, const void *address)
{
    if (pool && address)
        pooled_freed(pool, (uintptr_t)address);
}

/* A forked child still has its parent's capture mapped. */
static bool may_record(void)
{
    return state_phase() != PHASE_DETACHED && !state_inside();
}

void gpushim_hook_test_begin(const char *name)
{
    startup_load();
    if (may_record())
        tests_begin(name && *name ? name : "(no name)");
}

void gpushim_hook_test_end(void)
{
    if (may_record())
        tests_end();
}

bool gpushim_hook_test_share(bool sharing)
{
    return may_record() && tests_share(sharing);
}

bool gpushim_hook_test_held(struct tests_array *arrays, size_t room)
{
    return may_record() && tests_held(arrays, room);
}

void gpushim_hook_test_holder(uint64_t address, const char *holder)
{
    if (may_record())
        tests_name_holder(address, holder);
}
