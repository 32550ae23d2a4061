/* Follows GoogleTest's running test. No lock is held on entry. */
#pragma once

/* Looks for it in the program. While it is there, every call takes the general path. */
void googletest_find(void);

/* Begins or ends a test, if GoogleTest has moved on. Only our calls change what a test holds, so
 * asking before each of them is as exact as being told. */
void googletest_poll(void);
