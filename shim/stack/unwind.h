/* Raw stacks. Call none of this with a lock held: unwinding takes the loader's. */
#pragma once

#include "stack/trace.h"

/* Loads the private libunwind. False if stacks have to come from glibc instead. */
bool unwind_load(void);

/* Lets stacks pass through the generated code that another libunwind has been told of. `list` is
 * what its _U_dyn_info_list_addr returns. */
void unwind_share_generated(uintptr_t list);

/* The stack above `frame`, to be freed by the caller, or NULL without memory. */
struct trace *unwind(const struct frame *frame, unsigned max_depth);

enum {
    UNWIND_MOST_WORDS = 80,
};

/* A value in a callee-saved register. The masks are those of struct capture_held. */
struct kept_word {
    uintptr_t value;
    uint16_t changed, saved;
};

/* What the few functions above `frame` have in the registers that they use, innermost first, each
 * value once. It stops at the C library, which runs the exit handlers. Needs libunwind. */
size_t unwind_kept_words(const struct frame *frame, struct kept_word words[UNWIND_MOST_WORDS]);
