/* A call stack with its inlined frames expanded, innermost first. */
#pragma once

#include "symbols/module.h"

struct stack {
    VECTOR(const struct frame *) frames; /* may be empty */
    bool truncated;
    bool has_gap;    /* the native frames were cut short, and Python's follow */
    size_t headline; /* the frame that best says whose call it was */
    size_t end;      /* the frames from here on are start-up code */
};

/* Leaves `stack` for the caller to free with free(stack->frames.items). */
void stack_build(struct stack *stack, const struct location *const *locations, size_t count,
                 bool truncated);

/* Whether the frame is the interpreter's own, or generated code. Stacks with Python or Julia frames
 * leave these out, since they change as the interpreter optimises. */
bool frame_is_interpreter_glue(const struct frame *frame);

/* NULL for an empty stack. */
const struct frame *stack_headline(const struct stack *stack);

/* A frame's role, given its callers. The internal functions of a statically linked library cannot
 * be recognised by name, so they take the role of the entry point above them. */
enum role stack_role(const struct stack *stack, size_t index);

/* Whether a frame is worth showing: it is the program's, or a framework's with a name. */
bool stack_is_informative(const struct stack *stack, size_t index);

/* Whether the stack is cut short, or goes into an interpreter that could not be read, before it
 * shows any of the program's code. Calls from all over the program then look the same. */
bool stack_hides_caller(const struct stack *stack);

/* The framework's operation that allocated, below the headline; NULL if there is none. One line of
 * Python may call several. */
const struct frame *stack_callee(const struct stack *stack);

/* Hashes the places from the headline outwards. An unrolled loop makes several sites with the same
 * hash, and so does one call into a library that allocates several times. */
uint64_t stack_hash_places(uint64_t hash, const struct stack *stack);

/* Whether two frames read the same, as do the copies of a call in an unrolled loop. */
bool frames_alike(const struct frame *a, const struct frame *b);
