/* Built-in rules for the memory and the objects that CUDA's libraries and the frameworks keep on
 * purpose. */
#pragma once

#include "shared/capture_format.h"
#include "symbols/stack.h"

struct owner {
    const char *name;    /* "cuBLAS"; NULL if the memory is the program's to free */
    const char *purpose; /* "process-wide state" */
    bool is_pool;        /* the program's arrays live inside, where their leaks cannot be seen */
};

struct owner builtin_rules_owner(const struct stack *stack, enum capture_kind kind);

/* A library or framework on the stack whose names the rules need and do not have, or NULL. */
const struct module *builtin_rules_missing_module(const struct stack *stack);
