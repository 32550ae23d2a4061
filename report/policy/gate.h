/* Judges a finished model: what was found, and the exit status that follows. */
#pragma once

#include "policy/tally.h"

enum {
    STATUS_FINDINGS = 23,
    STATUS_UNOBSERVED = 24,
};

#define NO_BUDGET UINT64_MAX

struct demands {
    const tallies *baseline; /* may be NULL */
    bool accept_all;         /* the present leaks are about to become the baseline */
    uint64_t max_peak, max_allocations, max_growth;
    bool allow_incomplete, allow_empty, per_test;
};

enum finding_type {
    FINDING_LEAK,
    FINDING_BAD_FREE,
    FINDING_PEAK,
    FINDING_ALLOCATIONS,
    FINDING_GROWTH,
    FINDING_KERNEL_FAULT,
    FINDING_BUG, /* plus an enum bug_type */
    FINDING_TYPES = FINDING_BUG + BUG_TYPES,
};

struct finding {
    enum finding_type type;
    bool excused;              /* by the baseline */
    const struct stack *stack; /* for a budget, of the site that spent most; may be NULL */
    const struct tally *tally; /* NULL for a budget or a bug */
    struct amount known;       /* what the baseline has for the tally */
    const struct bug *bug;     /* from a hunt; no baseline excuses it */
    bool uncounted; /* not excused, but it fails nothing: by its kind, or within budget */
    const struct growth *growth;
};

struct gate {
    struct demands demands;
    int command_status; /* as wait gives it */
    tallies leaks;
    VECTOR(struct finding) findings; /* by type, then largest first */
    size_t failures[FINDING_TYPES];
    struct stock fresh, known; /* leaked beyond the baseline, and within it */
    bool empty, incomplete;    /* whether allowed or not */
    bool no_tests;             /* empty because --per-test saw none */
    bool unobserved;           /* empty or incomplete, and not allowed */
    int status;                /* the exit status, if the command succeeded */
};

/* Also sets `excused` and `in_baseline` in the model's sites and bad frees. */
void gate_judge(struct gate *gate, struct model *model, const struct demands *demands,
                int command_status);
void gate_free(struct gate *gate);

bool finding_fails(const struct finding *finding);

/* For a format that cannot hold them all: up to `most` of each type, in the gate's order. Those
 * that fail nothing give way to those that do. Free the items. */
typedef VECTOR(const struct finding *) finding_list;
finding_list gate_select(const struct gate *gate, size_t most);
