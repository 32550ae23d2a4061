#include "base/amount.h"

#include "base/util.h"

void keep_largest(uint64_t *peak, uint64_t other)
{
    if (other > *peak)
        *peak = other < INT64_MAX ? other : INT64_MAX;
}

void count_add(uint64_t *count, uint64_t more)
{
    *count = more > INT64_MAX - *count ? INT64_MAX : *count + more;
}

uint64_t count_less(uint64_t whole, uint64_t part)
{
    return whole > part ? whole - part : 0;
}

void amount_add(struct amount *amount, struct amount more)
{
    count_add(&amount->blocks, more.blocks);
    count_add(&amount->bytes, more.bytes);
}

struct amount amount_less(struct amount whole, struct amount part)
{
    return (struct amount){whole.blocks - part.blocks, whole.bytes - part.bytes};
}

struct amount amount_least(struct amount a, struct amount b)
{
    return (struct amount){a.blocks < b.blocks ? a.blocks : b.blocks,
                           a.bytes < b.bytes ? a.bytes : b.bytes};
}

bool amount_covers(struct amount whole, struct amount part)
{
    return whole.blocks >= part.blocks && whole.bytes >= part.bytes;
}

bool amounts_equal(struct amount a, struct amount b)
{
    return a.blocks == b.blocks && a.bytes == b.bytes;
}

int amount_compare(struct amount a, struct amount b)
{
    return a.bytes != b.bytes ? COMPARE(a.bytes, b.bytes) : COMPARE(a.blocks, b.blocks);
}
