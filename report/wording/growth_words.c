#include "wording/growth_words.h"

#include "wording/amounts.h"
#include "wording/labels.h"

/* The line, and the program's line that called it. */
static const char *on_place(struct typesetter *ts, const struct growth *growth)
{
    if (growth->pool)
        return TEXT(ts, "%s's %spool", growth->pool,
                    kind_is_host_memory(growth->kind) ? "pinned " : "");
    struct stack rest = growth->stack;
    const char *place = label_place(ts, &rest);
    while (++rest.headline < rest.end) {
        if (stack_headline(&rest)->file && stack_role(&rest, rest.headline) == ROLE_PROGRAM)
            return TEXT(ts, "%s from %s", place, label_place(ts, &rest));
    }
    return place;
}

const char *words_growth(struct typesetter *ts, const struct growth *growth)
{
    struct amount amount = growth->rise.amount;
    return TEXT(ts, "%s grew by %s", on_place(ts, growth),
                kind_is_object(growth->kind) ? words_amount(ts, growth->kind, amount)
                                             : typeset_size(ts, amount.bytes));
}

const char *words_growth_in_full(struct typesetter *ts, const struct growth *growth)
{
    const struct rise *rise = &growth->rise;
    const char *text = words_growth(ts, growth);
    if (rise->steps && !growth->pool && !kind_is_object(growth->kind))
        text = TEXT(ts, "%s, in %s of %s", text, typeset_count(ts, rise->steps, "step"),
                    typeset_size(ts, rise->amount.bytes / rise->steps));
    if (rise->ns)
        text = TEXT(ts, "%s over %s", text, typeset_duration(ts, rise->ns));
    if (!growth->pool)
        return text;
    return TEXT(ts, "%s; which line keeps the memory cannot be seen from outside the pool%s", text,
                kind_is_host_memory(growth->kind) ? ""
                : strcmp(growth->pool, "RMM")     ? ": run with --no-framework-pools to see it"
                                                  : ": use RMM without a pool resource to see it");
}
