#include "wording/amounts.h"

#include <ctype.h>

const char *words_count(struct typesetter *ts, enum capture_kind kind, uint64_t count)
{
    if (kinds[kind].plural && count != 1)
        return TEXT(ts, "%s %s", typeset_number(ts, count), kinds[kind].plural);
    return typeset_count(ts, count, kind_is_memory(kind) ? "block" : kinds[kind].words);
}

const char *words_amount(struct typesetter *ts, enum capture_kind kind, struct amount amount)
{
    const char *count = words_count(ts, kind, amount.blocks),
               *size = typeset_size(ts, amount.bytes);
    if (!amount.bytes)
        return count;
    /* A leak in the baseline may grow in bytes alone. */
    if (!amount.blocks)
        return kind_is_memory(kind) ? size : TEXT(ts, "%s in %ss", size, kinds[kind].words);
    return kind_is_memory(kind) ? typeset_amount(ts, amount) : TEXT(ts, "%s (%s)", count, size);
}

const char *words_stock(struct typesetter *ts, const struct stock *stock)
{
    const char *parts[CAPTURE_KINDS];
    size_t count = 0;
    if (stock->memory.blocks || stock->memory.bytes)
        parts[count++] = words_amount(ts, CAPTURE_DEVICE, stock->memory);
    struct amount pooled = stock->of[CAPTURE_POOLED];
    if (pooled.blocks || pooled.bytes)
        parts[count++] = TEXT(ts, "%s inside pools", words_amount(ts, CAPTURE_POOLED, pooled));
    for (enum capture_kind kind = 0; kind < CAPTURE_KINDS; kind++) {
        if (kind_is_object(kind) && (stock->of[kind].blocks || stock->of[kind].bytes))
            parts[count++] = words_amount(ts, kind, stock->of[kind]);
    }
    const char *text = count ? parts[0] : "nothing";
    for (size_t i = 1; i < count; i++)
        text = TEXT(ts, "%s%s%s", text, i + 1 < count ? ", " : " and ", parts[i]);
    return text;
}

const char *words_cause(enum capture_cause cause)
{
    static const char *const causes[CAPTURE_CAUSES] = {
        [CAPTURE_FOR_OTHER] = "the driver's own use",
        [CAPTURE_FOR_CONTEXT] = "the context",
        [CAPTURE_FOR_CODE] = "loaded code",
        [CAPTURE_FOR_LAUNCH] = "a kernel's stack or code",
        [CAPTURE_FOR_LIMIT] = "a raised limit",
        [CAPTURE_FOR_GRAPH] = "a graph's upload",
    };
    return causes[cause];
}

const char *words_taker(struct typesetter *ts, const struct taker *taker)
{
    const struct site *site = taker->site;
    return kind_is_object(site->kind) ? words_count(ts, site->kind, taker->amount.blocks)
                                      : words_cause(site->cause);
}

/* What cublasCreate made is released by cublasDestroy, not one event at a time. */
static bool is_made_directly(const struct site *site)
{
    const struct stack *stack = &site->stack;
    const char *name =
        stack->headline ? stack->frames.items[stack->headline - 1]->short_name : NULL;
    return !name || starts_with(name, "cuda") ||
           (starts_with(name, "cu") && isupper((unsigned char)name[2]));
}

const char *words_release(struct typesetter *ts, const struct site *site)
{
    const char *call = kinds[site->kind].release;
    return call && is_made_directly(site) ? TEXT(ts, "release with %s", call) : NULL;
}
