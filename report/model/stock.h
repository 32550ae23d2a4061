/* Amounts of several kinds together. Blocks of memory add up, but streams and events do not. */
#pragma once

#include "base/amount.h"
#include "shared/kinds.h"

struct stock {
    struct amount of[CAPTURE_KINDS];
    struct amount memory, objects; /* the sums of those two classes */
};

void stock_add(struct stock *stock, enum capture_kind kind, struct amount amount);
void stock_join(struct stock *stock, const struct stock *more);
struct stock stock_less(const struct stock *whole, const struct stock *part);
struct stock stock_only(const struct stock *stock, kind_set wanted);
bool stock_any(const struct stock *stock);
