/* One copy of each text, for names that thousands of stacks share. */
#pragma once

/* The result belongs to the table, and must not be changed. */
char *intern(const char *text);

/* Frees them all. The tool never needs to. */
void intern_forget(void);
