#include "policy/hunt_compare.h"

#include "base/pattern.h"
#include "model/bugs.h"

/* The digests of one series that differ from their partners. */
struct mismatch {
    const struct digest *ours, *theirs; /* the pair that was taken first */
    uint64_t count;
    uint64_t balance; /* our hashes minus theirs: 0 if only their order differs */
};

struct comparing {
    struct model *model;
    const struct suppressions *rules;
    struct comparison counts;
};

/* A library's temporary buffers differ between runs, since their contents depend on thread timing.
 */
static bool is_scratch(const struct site *site)
{
    static const char *const temporaries[] = {"^thrust::*temporary_", "^at::cuda::cub::"};
    const struct stack *stack = &site->stack;
    for (size_t i = 0; i < stack->frames.count; i++) {
        if (stack_role(stack, i) == ROLE_CUDA_LIBRARY)
            return true;
        for (size_t j = 0; j < LENGTH(temporaries); j++) {
            if (pattern_matches(temporaries[j], stack->frames.items[i]->short_name))
                return true;
        }
    }
    return builtin_rules_owner(stack, CAPTURE_DEVICE).name;
}

static uint64_t contents_of(const struct digest *digest)
{
    return hash_number(hash_number(0, digest->size), digest->hash_without_pointers);
}

static void compare_pair(struct comparison *counts, struct mismatch *mismatch,
                         const struct digest *ours, const struct digest *theirs)
{
    counts->compared++;
    if (ours->size == theirs->size && ours->hash == theirs->hash)
        return;
    if (contents_of(ours) == contents_of(theirs)) {
        counts->pointers++;
        return;
    }
    mismatch->count++;
    mismatch->balance += contents_of(ours) - contents_of(theirs);
    if (!mismatch->ours || ours->sequence < mismatch->ours->sequence) {
        mismatch->ours = ours;
        mismatch->theirs = theirs;
    }
}

static struct mismatch compare_series(struct comparison *counts, const struct series *ours,
                                      const struct series *theirs)
{
    struct mismatch mismatch = {0};
    for (size_t i = 0, j = 0; i < ours->digests.count && j < theirs->digests.count;) {
        const struct digest *a = &ours->digests.items[i], *b = &theirs->digests.items[j];
        if (a->ordinal == b->ordinal)
            compare_pair(counts, &mismatch, a, b);
        i += a->ordinal <= b->ordinal;
        j += b->ordinal <= a->ordinal;
    }
    return mismatch;
}

static struct bug bug_of(const struct digest_log *log, const struct series *series,
                         const struct mismatch *mismatch)
{
    const struct digest *digest = mismatch->ours;
    struct bug bug = {
        .type = BUG_DIFFERENCE,
        .site = digest->site,
        .call = series->call,
        .count = mismatch->count,
        .size = digest->size,
        .ordinal = digest->ordinal,
        .other_size = mismatch->theirs->size,
        .process = log->process,
    };
    memcpy(bug.kernels, digest->kernels, sizeof digest->kernels);
    return bug;
}

static void compare_logs(struct comparing *state, const struct digest_log *ours,
                         const struct digest_log *theirs)
{
    struct bug first = {0};
    size_t first_sequence = SIZE_MAX;
    uint64_t differing = 0;
    for (const struct series *series = ours->series; series; series = series->hh.next) {
        struct series *partner;
        HASH_FIND_BYHASHVALUE(hh, theirs->series, &series->identity, sizeof series->identity,
                              (unsigned)series->identity, partner);
        struct mismatch mismatch =
            partner ? compare_series(&state->counts, series, partner) : (struct mismatch){0};
        if (!mismatch.ours)
            continue;
        struct bug bug = bug_of(ours, series, &mismatch);
        if (!bug.call && bug.site && is_scratch(bug.site)) {
            state->counts.scratch += mismatch.count;
        } else if (!mismatch.balance) { /* threads allocated in another order */
            state->counts.reordered += mismatch.count;
        } else if (bug_rule_for(&bug, state->rules)) {
            bugs_add(&state->model->hunt, bug);
        } else {
            differing += mismatch.count;
            if (mismatch.ours->sequence < first_sequence) {
                first_sequence = mismatch.ours->sequence;
                first = bug;
            }
        }
    }
    first.count = differing;
    if (differing)
        bugs_add(&state->model->hunt, first);
}

/* The ways in which two processes of one rank may be the same one, most certain first. */
enum likeness {
    SAME_COMMAND_AND_CONTENTS,
    SAME_CONTENTS,
    SAME_COMMAND,
    NEXT_TO_START,
    LIKENESSES,
};

struct candidate {
    const struct digest_log *log; /* NULL once paired */
    const struct process *process;
};
typedef VECTOR(struct candidate) candidates;

static int by_start(const void *left, const void *right)
{
    const struct candidate *a = left, *b = right;
    return COMPARE(a->process->start_ns, b->process->start_ns);
}

static candidates candidates_of(const struct model *model)
{
    candidates list = {0};
    for (size_t i = 0; i < model->hunt.logs.count; i++) {
        const struct digest_log *log = &model->hunt.logs.items[i];
        if (log->series)
            PUSH(list, (struct candidate){log, &model->processes.items[log->process]});
    }
    SORT(list, by_start);
    return list;
}

static bool alike(enum likeness likeness, const struct candidate *a, const struct candidate *b)
{
    if (!a->log || !b->log || a->process->rank != b->process->rank)
        return false;
    if (likeness <= SAME_CONTENTS && a->log->contents != b->log->contents)
        return false;
    return likeness == SAME_CONTENTS || likeness == NEXT_TO_START ||
           !strcmp(a->process->command, b->process->command);
}

static void compare_processes(struct comparing *state, const struct model *other)
{
    candidates ours = candidates_of(state->model), theirs = candidates_of(other);
    for (enum likeness likeness = 0; likeness < LIKENESSES; likeness++) {
        for (size_t i = 0; i < ours.count; i++) {
            for (size_t j = 0; ours.items[i].log && j < theirs.count; j++) {
                if (!alike(likeness, &ours.items[i], &theirs.items[j]))
                    continue;
                compare_logs(state, ours.items[i].log, theirs.items[j].log);
                ours.items[i].log = theirs.items[j].log = NULL;
            }
        }
    }
    free(ours.items);
    free(theirs.items);
}

void hunt_compare(struct model *model, const struct model *other, const struct suppressions *rules)
{
    struct comparing state = {.model = model, .rules = rules};
    struct hunt *hunt = &model->hunt;
    compare_processes(&state, other);
    bugs_list(hunt, rules);

    struct comparison *all = &hunt->comparison;
    const struct comparison *counts = &state.counts;
    /* Keep the lowest count, so that a run with nothing in common with the first is noticed. */
    if (!all->runs || counts->compared < all->compared)
        all->compared = counts->compared;
    all->runs += all->runs ? 1 : 2;
    keep_largest(&all->unpaired, hunt->hashed + other->hunt.hashed - 2 * counts->compared);
    keep_largest(&all->over_limit, hunt->over_limit);
    keep_largest(&all->over_limit, other->hunt.over_limit);
    keep_largest(&all->pointers, counts->pointers);
    keep_largest(&all->scratch, counts->scratch);
    keep_largest(&all->reordered, counts->reordered);
}
