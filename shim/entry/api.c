/* What a program can call through gpushim.h. */
#include "hooks/pooled.h"

#define EXPORTED __attribute__((visibility("default")))

EXPORTED void gpushim_hook_allocated(const char *pool, const void *address, size_t size,
                                     int device);
EXPORTED void gpushim_hook_python_allocated(const char *pool, const void *address, size_t size,
                                            int device);
EXPORTED void gpushim_hook_freed(const char *pool, const void *address);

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
