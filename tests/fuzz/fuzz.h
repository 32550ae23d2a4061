/* What the targets share. Each looks for wrong answers too, not only for crashes. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* abort, so that libFuzzer keeps the input. */
#define REQUIRE(condition)                                                           \
    do {                                                                             \
        if (!(condition)) {                                                          \
            fprintf(stderr, "%s:%d: expected %s\n", __FILE__, __LINE__, #condition); \
            abort();                                                                 \
        }                                                                            \
    } while (0)

/* Whether text holds no control character but those allowed, so that it cannot drive a terminal. */
static inline bool is_harmless(const char *text, size_t size, const char *allowed)
{
    for (size_t i = 0; i < size; i++) {
        unsigned char byte = (unsigned char)text[i];
        if (!byte || ((byte < ' ' || byte == 0x7f) && !strchr(allowed, byte)))
            return false;
    }
    return true;
}

static inline bool is_one_line(const char *text)
{
    return *text && is_harmless(text, strlen(text), "");
}
