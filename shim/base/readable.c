#include "base/readable.h"

#include "base/hints.h"
#include "base/sizes.h"

#include <errno.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Without a limit, the main thread's stack is said to reach down to the heap, which grows. */
#define MOST_STACK ((size_t)256 << 20)
#define LEAST_PAGE 4096

static THREAD_LOCAL struct {
    uintptr_t low, size;
} stack;

void readable_find_stack(void)
{
    pthread_attr_t attributes;
    void *low;
    size_t size;
    if (pthread_getattr_np(pthread_self(), &attributes) != 0)
        return;
    if (pthread_attr_getstack(&attributes, &low, &size) == 0) {
        stack.size = smaller(size, MOST_STACK);
        stack.low = (uintptr_t)low + size - stack.size;
    }
    pthread_attr_destroy(&attributes);
}

size_t readable_in_stack(const void *address)
{
    size_t offset = (uintptr_t)address - stack.low;
    return offset < stack.size ? stack.size - offset : 0;
}

struct readable readable_around(uintptr_t address)
{
    uintptr_t offset = address % LEAST_PAGE, above = readable_in_stack((const void *)address);
    return (struct readable){address - offset, above ? offset + above : LEAST_PAGE};
}

size_t readable_stack_left(void)
{
    size_t used = readable_in_stack(__builtin_frame_address(0));
    return used ? stack.size - used : 0;
}

bool readable_word(uintptr_t address)
{
    int error = errno;
    /* The kernel reads the mask before it rejects the -1, so EINVAL means that it could. */
    bool readable =
        syscall(SYS_rt_sigprocmask, -1, address & ~(uintptr_t)7, NULL, 8) < 0 && errno == EINVAL;
    errno = error;
    return readable;
}
