/* Tells gpushim about the blocks inside a pool of your own, and about the tests of your own
 * harness.
 *
 * For C and C++. There is nothing to link, and without gpushim each call does nothing. All may be
 * called from any thread, and gpushim copies the names. Before glibc 2.34, a program that is not
 * position-independent reports only if it is linked with -ldl, as nvcc does. */
#ifndef GPUSHIM_H
#define GPUSHIM_H

#include <stddef.h>

/* The hooks are looked up by name, because the linker would turn a weak reference to one into NULL
 * in a program that is not position-independent. These two are weak so that -ldl is optional. */
static void *gpushim_dlsym_(void *, const char *) __attribute__((weakref("dlsym")));
static char *gpushim_dlerror_(void) __attribute__((weakref("dlerror")));

/* Looks once. A `cache` that points to itself means that gpushim is not there. */
static __inline__ void *gpushim_find_(void **cache, const char *name)
{
    void *hook = __atomic_load_n(cache, __ATOMIC_RELAXED);
    if (!hook) {
        hook = gpushim_dlsym_ ? gpushim_dlsym_(NULL, name) : NULL;
        if (!hook && gpushim_dlerror_)
            gpushim_dlerror_(); /* so that the program does not find our error */
        if (!hook)
            hook = cache;
        __atomic_store_n(cache, hook, __ATOMIC_RELAXED);
    }
    return hook == cache ? NULL : hook;
}

#define GPUSHIM_CALL_(name, parameters, arguments)        \
    static void *cache;                                   \
    void *found = gpushim_find_(&cache, #name);           \
    void(*hook) parameters; /* NOLINT: a list of types */ \
    __builtin_memcpy(&hook, &found, sizeof hook);         \
    if (hook)                                             \
    hook arguments

/* The pool named `pool` has given out a block on GPU `device`, or with -1 in host memory. */
static __inline__ void gpushim_allocated(const char *pool, const void *address, size_t size,
                                         int device)
{
    GPUSHIM_CALL_(gpushim_hook_allocated, (const char *, const void *, size_t, int),
                  (pool, address, size, device));
}

/* Call it before another thread can be given the same address. */
static __inline__ void gpushim_freed(const char *pool, const void *address)
{
    GPUSHIM_CALL_(gpushim_hook_freed, (const char *, const void *), (pool, address));
}

/* What the process allocates between these two belongs to the test called `name`. */
static __inline__ void gpushim_test_begin(const char *name)
{
    GPUSHIM_CALL_(gpushim_hook_test_begin, (const char *), (name));
}

static __inline__ void gpushim_test_end(void)
{
    GPUSHIM_CALL_(gpushim_hook_test_end, (void), ());
}

#undef GPUSHIM_CALL_

#endif
