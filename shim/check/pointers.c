/* Only addresses near known memory count as pointers. Otherwise any two 32-bit integers would pass
 * for one, if the second were in the tens of thousands. */
#include "check/pointers.h"

#include <sys/auxv.h>
#include <unistd.h>

#define MARGIN (UINT64_C(128) << 30)
/* Addresses below this are also everyday numbers, and seldom change from run to run. */
#define LEAST_POINTER (UINT64_C(1) << 40)

static _Atomic uint64_t lowest = UINT64_MAX, highest;

void pointers_note(uint64_t address, size_t size)
{
    if (address >= LEAST_POINTER && address < lowest)
        lowest = address;
    if (address >= LEAST_POINTER && address + size > highest)
        highest = address + size;
}

static struct pointer_range around(uint64_t from, uint64_t to)
{
    if (from < LEAST_POINTER)
        return (struct pointer_range){0};
    return (struct pointer_range){from - MARGIN, to - from + 2 * MARGIN};
}

struct pointers pointers_now(void)
{
    uint64_t library = (uintptr_t)&lowest, heap = (uintptr_t)sbrk(0), stack = getauxval(AT_RANDOM);
    uint64_t from = lowest, to = highest;
    return (struct pointers){{around(from < library ? from : library, to > library ? to : library),
                              around(heap, heap), around(stack, stack)}};
}
