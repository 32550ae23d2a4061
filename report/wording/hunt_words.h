/* What every format says about a bug hunt. Sentences have no capital and no full stop. */
#pragma once

#include "wording/typeset.h"

const char *hunt_on_bug(struct typesetter *ts, const struct bug *bug);
const char *hunt_on_kernels(struct typesetter *ts, const struct bug *bug); /* may be NULL */
const char *hunt_on_reason(const struct hunt *hunt, enum unchecked_reason reason);

/* The hunt's part of the verdict, or NULL without a hunt. Sets the colour that suits it. */
const char *hunt_verdict(struct typesetter *ts, const char **colour);

/* How many buffers went unchecked and why, or NULL if none did. */
const char *hunt_on_gaps(struct typesetter *ts);

/* Other limits on what the verdict proves. The caller frees the array, but not the texts. */
typedef VECTOR(const char *) remarks;
remarks hunt_remarks(struct typesetter *ts);

/* A bug's stacks, starting with the one that bug_stack gives. */
struct captioned_stack {
    const char *key, *caption; /* "free", "Freed" */
    const struct stack *stack;
};
enum {
    BUG_STACKS = 3
};
size_t bug_stacks(const struct bug *bug, struct captioned_stack stacks[BUG_STACKS]);
