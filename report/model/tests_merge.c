#include "model/tests_merge.h"

#include "base/printable.h"

/* The site has counted what was never freed, unless it lies inside a pool. */
static void add_to_leak(struct model *model, struct site *site, const struct capture_kept *record)
{
    struct share share = {.process = model->processes.count - 1};
    amount_add(&share.amount, (struct amount){record->blocks, record->bytes});
    if (kind_can_leak(site->kind)) {
        share.amount = amount_less(share.amount,
                                   (struct amount){record->unfreed_blocks, record->unfreed_bytes});
        PUSH(site->shares, share);
    }
    amount_add(&site->leaked, share.amount);
}

void tests_add(const struct merge *merge)
{
    const struct capture *capture = merge->capture;
    struct model *model = merge->model;
    if (!capture->test_count)
        return;
    bool per_test = capture->test_count->per_test;
    model->processes.items[model->processes.count - 1].ran_tests = true;
    model->tests.per_test |= per_test;
    count_add(&model->tests.seen, capture->test_count->count);

    for (size_t i = 0; i < capture->kept.count; i++) {
        const struct capture_kept *record = capture->kept.items[i];
        struct kept kept = {.site = merge->sites[capture_site_index(capture, record->site)]};
        amount_add(&kept.amount,
                   per_test ? (struct amount){record->blocks, record->bytes}
                            : (struct amount){record->unfreed_blocks, record->unfreed_bytes});
        if (!kept.site || !kept.amount.blocks || kept.site->kind == CAPTURE_DRIVER)
            continue;
        if (per_test)
            add_to_leak(model, kept.site, record);
        kept.test =
            printable(capture->tests.items[capture_test_index(capture, record->test)]->name);
        kept.holder = *record->holder ? printable(record->holder) : NULL;
        PUSH(model->tests.kept, kept);
    }
}

/* Under a runner such as CTest, each command is a test. The ranks of one job are not. */
static void add_commands(struct model *model)
{
    const struct process *processes = model->processes.items;
    bool differ = false;
    for (size_t i = 1; i < model->processes.count; i++)
        differ |= strcmp(processes[i].command, processes[0].command) != 0;
    for (size_t i = 0; differ && i < model->sites.count; i++) {
        struct site *site = model->sites.items[i];
        for (size_t j = 0; j < site->shares.count; j++) {
            const struct share *share = &site->shares.items[j];
            const struct process *process = &processes[share->process];
            if (!process->ran_tests && process->rank < 0 && share->amount.blocks)
                PUSH(model->tests.kept,
                     (struct kept){copy(process->command), NULL, site, share->amount});
        }
    }
}

int kept_by_test(const void *left, const void *right)
{
    const struct kept *a = left, *b = right;
    int order = strcmp(a->test, b->test);
    order = order ? order : strcmp(a->site->id, b->site->id);
    return order ? order : COMPARE(!a->holder, !b->holder);
}

int kept_largest_first(const void *left, const void *right)
{
    const struct kept *a = left, *b = right;
    int order = amount_compare(b->amount, a->amount);
    return order ? order : kept_by_test(a, b);
}

static int leakiest_first(const void *left, const void *right)
{
    const struct leaky_test *a = left, *b = right;
    int order = amount_compare(b->amount, a->amount);
    return order ? order : strcmp(a->kept->test, b->kept->test);
}

/* Leaves one for each test and leaking site, with those of a test together. */
static void fold(struct test_list *tests)
{
    SORT(tests->kept, kept_by_test);
    size_t count = 0;
    for (size_t i = 0; i < tests->kept.count; i++) {
        struct kept kept = tests->kept.items[i],
                    *last = count ? &tests->kept.items[count - 1] : NULL;
        bool is_same = last && last->site == kept.site && !strcmp(last->test, kept.test);
        if (is_same)
            amount_add(&last->amount, kept.amount);
        if (is_same || !kept.site->leaked.blocks) {
            free(kept.test);
            free(kept.holder);
        } else {
            tests->kept.items[count++] = kept;
        }
    }
    tests->kept.count = count;
}

void tests_finish(struct model *model)
{
    struct test_list *tests = &model->tests;
    add_commands(model);
    fold(tests);
    struct kept *all = tests->kept.items;
    for (size_t first = 0, end = 0; first < tests->kept.count; first = end) {
        struct amount amount = {0};
        for (; end < tests->kept.count && !strcmp(all[end].test, all[first].test); end++)
            amount_add(&amount, all[end].amount);
        sort(all + first, end - first, sizeof *all, kept_largest_first);
        PUSH(tests->leaky, (struct leaky_test){all + first, end - first, amount});
    }
    SORT(tests->leaky, leakiest_first);
    for (size_t i = 0; i < tests->kept.count; i++)
        PUSH(all[i].site->kept, &all[i]);
}
