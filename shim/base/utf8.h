#pragma once

#include <stddef.h>
#include <stdint.h>

/* Appends a code point if it fits before `end`, and returns the new position or NULL. */
static inline char *utf8_put(char *at, const char *end, uint32_t point)
{
    if (point > 0x10ffff || (point >= 0xd800 && point <= 0xdfff))
        point = 0xfffd;
    int more = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
    if (end - at <= more)
        return NULL;
    *at++ = (char)(more ? 0xff80 >> more | point >> 6 * more : point);
    while (more--)
        *at++ = (char)(0x80 | (point >> 6 * more & 0x3f));
    return at;
}
