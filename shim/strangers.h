/* Entry points that have no row and are no query: those of a driver newer than the library. Using
 * one may stop the pool or leave a gap in the record. No lock is held on entry. */
#pragma once

/* A trampoline that deals with the stranger when it is called, then jumps to it. */
void *strangers_wrap(void *address, const char *name);

/* For one whose calls cannot be seen. */
void strangers_meet(const char *name);

/* Meets those that modules loaded since the last check import. */
void strangers_check_imports(void);
