#include "model/stock.h"

void stock_add(struct stock *stock, enum capture_kind kind, struct amount amount)
{
    amount_add(&stock->of[kind], amount);
    if (kind_is_block(kind))
        amount_add(&stock->memory, amount);
    else if (kind_is_object(kind))
        amount_add(&stock->objects, amount);
}

void stock_join(struct stock *stock, const struct stock *more)
{
    for (enum capture_kind kind = 0; kind < CAPTURE_KINDS; kind++)
        stock_add(stock, kind, more->of[kind]);
}

struct stock stock_less(const struct stock *whole, const struct stock *part)
{
    struct stock rest = {0};
    for (enum capture_kind kind = 0; kind < CAPTURE_KINDS; kind++)
        stock_add(&rest, kind, amount_less(whole->of[kind], part->of[kind]));
    return rest;
}

struct stock stock_only(const struct stock *stock, kind_set wanted)
{
    struct stock part = {0};
    for (enum capture_kind kind = 0; kind < CAPTURE_KINDS; kind++) {
        if (wanted & KIND_BIT(kind))
            stock_add(&part, kind, stock->of[kind]);
    }
    return part;
}

bool stock_any(const struct stock *stock)
{
    return stock->memory.blocks || stock->memory.bytes || stock->objects.blocks ||
           stock->objects.bytes || stock->of[CAPTURE_POOLED].blocks ||
           stock->of[CAPTURE_POOLED].bytes;
}
