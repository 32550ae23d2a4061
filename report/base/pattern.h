/* LeakSanitizer's patterns, for suppression files and the built-in tables alike. A pattern matches
 * anywhere in the text; `*` stands for any run of bytes, a leading `^` for the start and a final
 * `$` for the end. Nothing matches NULL or empty text. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

bool pattern_matches(const char *pattern, const char *text);
bool pattern_matches_any(const char *const *patterns, size_t count, const char *text);
