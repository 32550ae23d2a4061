/* Memory, arrays, hashes and strings. The tool exits when it runs out of memory. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <time.h>

enum {
    STATUS_REFUSED = 2
};

#define LENGTH(array) (sizeof(array) / sizeof *(array))
#define PRINTF(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

/* A growing array. All zeros is the empty one; free `items` when done. */
#define VECTOR(type)  \
    struct {          \
        type *items;  \
        size_t count; \
    }
#define PUSH(vector, ...)                                                              \
    do {                                                                               \
        (vector).items = grow((vector).items, (vector).count, sizeof *(vector).items); \
        (vector).items[(vector).count++] = (__VA_ARGS__);                              \
    } while (0)
#define SORT(vector, compare) sort((vector).items, (vector).count, sizeof *(vector).items, compare)
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

typedef VECTOR(char *) strings;

void exit_out_of_memory(void) __attribute__((noreturn));
/* Exits if errno is ENOMEM. For after a library's call, whose failure would pass for bad input. */
void check_memory(void);
void *must(void *allocated) __attribute__((returns_nonnull));
void *allocate(size_t count, size_t size) __attribute__((returns_nonnull)); /* zeroed */
void *grow(void *items, size_t count, size_t size) __attribute__((returns_nonnull));
void sort(void *items, size_t count, size_t size, int (*compare)(const void *, const void *));
char *copy(const char *text) __attribute__((returns_nonnull));
char *compose(const char *format, ...) PRINTF(1) __attribute__((returns_nonnull));
bool strings_have(const strings *list, const char *text);
void strings_free(strings *list);

uint64_t nanoseconds_of(struct timespec time);

/* Each item starts with a uint64_t, and the array is sorted by it. Returns how many are at or below
 * `key`. */
size_t count_up_to(const void *items, size_t count, size_t size, uint64_t key);
int compare_leading_key(const void *a, const void *b);

/* Site ids and baselines store these hashes, so they must never change. Start from 0. */
uint64_t hash_number(uint64_t hash, uint64_t number);
uint64_t hash_text(uint64_t hash, const char *text);

bool starts_with(const char *text, const char *prefix);
bool ends_with(const char *text, const char *suffix);
const char *base_name(const char *path);
