/* The bugs of a model: one for each place, with the user's rules applied. */
#pragma once

#include "model/model.h"

/* A bug that is already known only adds to its count. */
void bugs_add(struct hunt *hunt, struct bug bug);

/* Fills the hunt's `bugs` and `suppressed`. */
void bugs_list(struct hunt *hunt, const struct suppressions *rules);
const struct bug_rule *bug_rule_for(const struct bug *bug, const struct suppressions *rules);

/* The stack whose headline is the line to look at. NULL if there is none. */
const struct stack *bug_stack(const struct bug *bug);
