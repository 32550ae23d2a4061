/* The faults of a model: one for each place, with the user's rules applied. */
#include "base/pattern.h"
#include "model/model.h"

const char *const fault_names[FAULT_TYPES] = {FAULT_NAMES};

static uint64_t identity_of(const struct call *call)
{
    return call ? call->identity : 0;
}

void faults_add(struct hunt *hunt, struct fault fault)
{
    fault.key = hash_number(fault.type, fault.site ? fault.site->key.calls : 0);
    fault.key = hash_number(fault.key, identity_of(fault.call));
    fault.key = hash_number(fault.key, identity_of(fault.freed));
    fault.key = hash_text(fault.key, fault.culprit ? fault.culprit->symbol : "");
    struct fault *known;
    HASH_FIND(hh, hunt->fault_table, &fault.key, sizeof fault.key, known);
    if (known) {
        count_add(&known->count, fault.count);
        return;
    }
    known = allocate(1, sizeof *known);
    *known = fault;
    HASH_ADD(hh, hunt->fault_table, key, sizeof fault.key, known);
}

const struct stack *fault_stack(const struct fault *fault)
{
    bool is_copy = fault->type == FAULT_COPY_PAST_END || fault->type == FAULT_COPY_OF_FREED;
    if (fault->call && (is_copy || !fault->site))
        return &fault->call->stack;
    return fault->site ? &fault->site->stack : NULL;
}

static bool matches(const char *pattern, const struct fault *fault)
{
    return (fault->site && suppressions_fit(pattern, &fault->site->stack)) ||
           (fault->call && suppressions_fit(pattern, &fault->call->stack)) ||
           (fault->freed && suppressions_fit(pattern, &fault->freed->stack)) ||
           (fault->culprit && pattern_matches(pattern, fault->culprit->name));
}

const struct fault_rule *fault_rule_for(const struct fault *fault, const struct suppressions *rules)
{
    for (size_t i = 0; i < rules->for_faults.count; i++) {
        const struct fault_rule *rule = &rules->for_faults.items[i];
        if (rule->type == fault->type && matches(rule->pattern, fault))
            return rule;
    }
    return NULL;
}

/* In the order in which they were found, since one fault may cause the next. */
void faults_list(struct hunt *hunt, const struct suppressions *rules)
{
    hunt->faults.count = hunt->suppressed.count = 0;
    for (struct fault *fault = hunt->fault_table; fault; fault = fault->hh.next) {
        fault->rule = fault_rule_for(fault, rules);
        if (fault->rule)
            PUSH(hunt->suppressed, fault);
        else
            PUSH(hunt->faults, fault);
    }
}
