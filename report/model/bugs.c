#include "model/bugs.h"

#include "base/pattern.h"

static uint64_t identity_of(const struct call *call)
{
    return call ? call->identity : 0;
}

void bugs_add(struct hunt *hunt, struct bug bug)
{
    bug.key = hash_number(bug.type, bug.site ? bug.site->key.calls : 0);
    bug.key = hash_number(bug.key, identity_of(bug.call));
    bug.key = hash_number(bug.key, identity_of(bug.freed));
    bug.key = hash_text(bug.key, bug.culprit ? bug.culprit->symbol : "");
    struct bug *known;
    HASH_FIND(hh, hunt->bug_table, &bug.key, sizeof bug.key, known);
    if (known) {
        count_add(&known->count, bug.count);
        return;
    }
    known = allocate(1, sizeof *known);
    *known = bug;
    HASH_ADD(hh, hunt->bug_table, key, sizeof bug.key, known);
}

const struct stack *bug_stack(const struct bug *bug)
{
    bool is_copy = bug->type == BUG_COPY_PAST_END || bug->type == BUG_COPY_OF_FREED;
    if (bug->call && (is_copy || !bug->site))
        return &bug->call->stack;
    return bug->site ? &bug->site->stack : NULL;
}

static bool matches(const char *pattern, const struct bug *bug)
{
    return (bug->site && suppressions_fit(pattern, &bug->site->stack)) ||
           (bug->call && suppressions_fit(pattern, &bug->call->stack)) ||
           (bug->freed && suppressions_fit(pattern, &bug->freed->stack)) ||
           (bug->culprit && pattern_matches(pattern, bug->culprit->name));
}

const struct bug_rule *bug_rule_for(const struct bug *bug, const struct suppressions *rules)
{
    for (size_t i = 0; i < rules->for_bugs.count; i++) {
        const struct bug_rule *rule = &rules->for_bugs.items[i];
        if (rule->type == bug->type && matches(rule->pattern, bug))
            return rule;
    }
    return NULL;
}

/* In the order in which they were found, since one bug may cause the next. */
void bugs_list(struct hunt *hunt, const struct suppressions *rules)
{
    hunt->bugs.count = hunt->suppressed.count = 0;
    for (struct bug *bug = hunt->bug_table; bug; bug = bug->hh.next) {
        bug->rule = bug_rule_for(bug, rules);
        if (bug->rule)
            PUSH(hunt->suppressed, bug);
        else
            PUSH(hunt->bugs, bug);
    }
}
