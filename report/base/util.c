#include "base/util.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void exit_out_of_memory(void)
{
    fputs("gpushim: out of memory on the host, while making the report\n", stderr);
    exit(STATUS_REFUSED);
}

void *must(void *allocated)
{
    if (!allocated)
        exit_out_of_memory();
    return allocated;
}

void check_memory(void)
{
    if (errno == ENOMEM)
        exit_out_of_memory();
}

void *allocate(size_t count, size_t size)
{
    return must(calloc(count ? count : 1, size));
}

/* The capacity is implied: the next power of two. */
void *grow(void *items, size_t count, size_t size)
{
    if (items && (count & (count - 1)))
        return items;
    return must(reallocarray(items, count ? 2 * count : 1, size));
}

void sort(void *items, size_t count, size_t size, int (*compare)(const void *, const void *))
{
    if (count)
        qsort(items, count, size, compare);
}

char *copy(const char *text)
{
    return must(strdup(text));
}

char *compose(const char *format, ...)
{
    char *text;
    va_list list;
    va_start(list, format);
    int length = vasprintf(&text, format, list);
    va_end(list);
    return must(length < 0 ? NULL : text);
}

uint64_t nanoseconds_of(struct timespec time)
{
    return (uint64_t)time.tv_sec * 1000000000 + time.tv_nsec;
}

bool strings_have(const strings *list, const char *text)
{
    for (size_t i = 0; i < list->count; i++) {
        if (!strcmp(list->items[i], text))
            return true;
    }
    return false;
}

void strings_free(strings *list)
{
    for (size_t i = 0; i < list->count; i++)
        free(list->items[i]);
    free(list->items);
    *list = (strings){0};
}

size_t count_up_to(const void *items, size_t count, size_t size, uint64_t key)
{
    size_t low = 0, high = count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (compare_leading_key((const char *)items + middle * size, &key) <= 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

int compare_leading_key(const void *a, const void *b)
{
    return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

/* One round of SplitMix64. */
uint64_t hash_number(uint64_t hash, uint64_t number)
{
    hash = hash * 31 + number + 0x9e3779b97f4a7c15;
    hash = (hash ^ hash >> 30) * 0xbf58476d1ce4e5b9;
    hash = (hash ^ hash >> 27) * 0x94d049bb133111eb;
    return hash ^ hash >> 31;
}

uint64_t hash_text(uint64_t hash, const char *text)
{
    for (; *text; text++)
        hash = hash_number(hash, (unsigned char)*text);
    return hash_number(hash, 0);
}

bool starts_with(const char *text, const char *prefix)
{
    return !strncmp(text, prefix, strlen(prefix));
}

bool ends_with(const char *text, const char *suffix)
{
    size_t length = strlen(text), tail = strlen(suffix);
    return length >= tail && !strcmp(text + length - tail, suffix);
}

const char *base_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}
