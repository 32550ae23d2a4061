/* Amounts in the words of their kind. */
#pragma once

#include "wording/typeset.h"

/* "4,000 streams". For memory, "2 blocks". */
const char *words_count(struct typesetter *ts, enum capture_kind kind, uint64_t count);

/* "4,000 streams (2.1 GiB)", or "12 events" where no size is known. For memory, "1 KiB in 2
 * blocks". */
const char *words_amount(struct typesetter *ts, enum capture_kind kind, struct amount amount);

/* "1 KiB in 2 blocks, 3 contexts (1.5 GiB) and 12 events" */
const char *words_stock(struct typesetter *ts, const struct stock *stock);

/* "4,000 streams", or "a kernel's stack or code": what the driver took the memory for. */
const char *words_taker(struct typesetter *ts, const struct taker *taker);
const char *words_cause(enum capture_cause cause);

/* "release with cudaStreamDestroy". NULL for memory, and for an object that a library made. */
const char *words_release(struct typesetter *ts, const struct site *site);
