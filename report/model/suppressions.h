/* Files of leak:PATTERN lines, as LeakSanitizer reads them, and of similar rules for the bug hunts.
 */
#pragma once

#include "model/bug_types.h"
#include "shared/kinds.h"
#include "symbols/stack.h"

struct bug_rule {
    enum bug_type type;
    char *pattern;
};

struct suppressions {
    strings patterns; /* printable, like the names that they are matched with */
    VECTOR(struct bug_rule) for_bugs;
    strings problems;         /* one line each; the valid rules still apply */
    kind_set uncounted_kinds; /* as in the options */
    bool no_builtin;          /* the built-in rules hide nothing */
};

/* `name` is the file name for messages. */
void suppressions_parse(struct suppressions *rules, const char *text, size_t size,
                        const char *name);

/* An empty path gives no rules. */
void suppressions_load(struct suppressions *rules, const char *path);

/* The same, but prints each problem, and returns whether there was none. */
bool suppressions_require(struct suppressions *rules, const char *path);

void suppressions_free(struct suppressions *rules);

/* The first pattern that matches a frame's function, file or module, or NULL. One that ends like
 * "app.c:12$" or "app+0x11c9$" is also matched with the frame's place. */
const char *suppressions_match(const struct suppressions *rules, const struct stack *stack);
bool suppressions_fit(const char *pattern, const struct stack *stack);
