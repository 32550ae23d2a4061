/* Entry points that have no row and are no query: those of a driver newer than the library. Using
 * one may stop the pool or leave a gap in the capture. No lock is held on entry. */
#pragma once

enum {
    UNKNOWN_API_NAME_SIZE = 64,
};

/* The program has called it, or may do so unseen. */
void unknown_api_note(const char *name);

/* Notes those that are imported by the modules loaded since the last check. */
void unknown_api_check_imports(void);
