/* Exports every entry point that the real driver has. One that is not modelled elsewhere keeps its
 * arguments for a test to look at, and is "not supported". A per-thread-stream one runs its twin.
 *
 * cuda.h stays out, since these do not have the types that it declares. */
#include "exports.h"

#include "sim.h"

#include <stdio.h>
#include <string.h>

enum {
    NOT_SUPPORTED = 801,
    SUFFIX = sizeof "_ptsz" - 1,
};

extern _Thread_local const char *twin_name;
extern _Thread_local struct sim_call last_call;

typedef uintptr_t w;
#define PARAMETERS w a, w b, w c, w d, w e, w f, w g, w h, w i, w j, w k, w l, w m, w n

static int stand_in(const char *name, const w words[SIM_WORDS])
{
    int stem = (int)strlen(name) - SUFFIX;
    if (strcmp(name + stem, "_ptsz") != 0 && strcmp(name + stem, "_ptds") != 0) {
        last_call.name = twin_name ? twin_name : name;
        memcpy(last_call.words, words, sizeof last_call.words);
        return NOT_SUPPORTED;
    }
    char plain[64];
    snprintf(plain, sizeof plain, "%.*s", stem, name);
    int (*twin)(PARAMETERS) = (int (*)(PARAMETERS))exports_find(plain);
    twin_name = name;
    int result = twin(words[0], words[1], words[2], words[3], words[4], words[5], words[6],
                      words[7], words[8], words[9], words[10], words[11], words[12], words[13]);
    twin_name = NULL;
    return result;
}

#define ROW(identifier, name, ...)                                              \
    __attribute__((weak)) int identifier(PARAMETERS) __asm__(name);             \
    int identifier(PARAMETERS)                                                  \
    {                                                                           \
        return stand_in(name, (w[]){a, b, c, d, e, f, g, h, i, j, k, l, m, n}); \
    }
#include "driver/hooks.def"
#include "driver/passthrough.def"
#include "queries.def"
#undef ROW

static const struct {
    const char *name;
    int (*function)(PARAMETERS);
} exports[] = {
#define ROW(identifier, name, ...) {(name), (identifier)},
#include "driver/hooks.def"

#include "driver/passthrough.def"
#include "queries.def"
#undef ROW
};

void *exports_find(const char *name)
{
    for (size_t i = 0; i < sizeof exports / sizeof *exports; i++) {
        if (!strcmp(exports[i].name, name))
            return (void *)exports[i].function;
    }
    return NULL;
}
