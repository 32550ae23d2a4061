/* Arithmetic on counts from a capture, which may hold any value. Sums stop at INT64_MAX, the
 * largest integer that jansson can write. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct amount {
    uint64_t blocks, bytes;
};

void keep_largest(uint64_t *peak, uint64_t other);
void count_add(uint64_t *count, uint64_t more);
uint64_t count_less(uint64_t whole, uint64_t part); /* stops at 0 */
void amount_add(struct amount *amount, struct amount more);
struct amount amount_less(struct amount whole, struct amount part);
struct amount amount_least(struct amount a, struct amount b); /* of blocks, and of bytes */
bool amount_covers(struct amount whole, struct amount part);
bool amounts_equal(struct amount a, struct amount b);
int amount_compare(struct amount a, struct amount b); /* by bytes, then blocks */
