/* Entry points that have no row: those of a driver newer than the library. Any of them may see
 * that a free did not wait, so using one ends privacy. No lock is held on entry. */
#pragma once

/* A trampoline that deals with the stranger when it is called, then jumps to it. */
void *strangers_wrap(void *address, const char *name);

/* For one whose calls cannot be seen. */
void strangers_meet(const char *name);

/* Meets those that modules loaded since the last check import. */
void strangers_check_imports(void);
