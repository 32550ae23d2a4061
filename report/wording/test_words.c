#include "wording/test_words.h"

#include "model/tests_merge.h"
#include "wording/amounts.h"

test_phrases words_on_tests(struct typesetter *ts, struct site *const *sites, size_t count,
                            size_t most)
{
    VECTOR(struct kept) parts = {0};
    struct amount whole = {0};
    for (size_t i = 0; i < count; i++) {
        amount_add(&whole, sites[i]->leaked);
        for (size_t j = 0; j < sites[i]->kept.count; j++)
            PUSH(parts, *sites[i]->kept.items[j]);
    }
    SORT(parts, kept_by_test);
    size_t tests = 0;
    for (size_t i = 0; i < parts.count; i++) {
        struct kept *last = tests ? &parts.items[tests - 1] : NULL;
        if (!last || strcmp(last->test, parts.items[i].test) != 0) {
            parts.items[tests++] = parts.items[i];
            continue;
        }
        amount_add(&last->amount, parts.items[i].amount);
        last->holder = last->holder ? last->holder : parts.items[i].holder;
    }
    parts.count = tests;
    SORT(parts, kept_largest_first);

    test_phrases phrases = {0};
    for (size_t i = 0; i < tests && i < most; i++) {
        const struct kept *part = &parts.items[i];
        const char *text = TEXT(ts, "in test %s", part->test);
        if (part->amount.blocks != whole.blocks)
            text = TEXT(ts, "%s: %s", text, words_amount(ts, part->site->kind, part->amount));
        PUSH(phrases, part->holder ? TEXT(ts, "%s, held by %s", text, part->holder) : text);
    }
    if (tests > most)
        PUSH(phrases, TEXT(ts, "in %s", typeset_count(ts, tests - most, "more test")));
    free(parts.items);
    return phrases;
}

const char *words_on_leaky_tests(struct typesetter *ts)
{
    const struct test_list *tests = &ts->model->tests;
    size_t count = 0;
    for (size_t i = 0; tests->per_test && i < tests->leaky.count; i++) {
        bool fails = false;
        for (size_t j = 0; j < tests->leaky.items[i].count; j++) {
            const struct site *site = tests->leaky.items[i].kept[j].site;
            fails |= !site->excused && model_counts_leaks_of(ts->model, site->kind);
        }
        count += fails;
    }
    return count ? TEXT(ts, " (%s)", typeset_count(ts, count, "test")) : NULL;
}
