/* The real driver tells CUPTI of every call. For the simulated one this preload does, for a few. */
#pragma once

#include <stdint.h>

enum tap_site {
    TAP_BEFORE,
    TAP_AFTER,
};

typedef void tap_listener(enum tap_site site, const char *name, const uintptr_t *arguments);
extern tap_listener *_Atomic tap __attribute__((weak));
