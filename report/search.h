/* The directories in which to look for binaries that are not where they ran from. */
#pragma once

#include "util.h"

/* Takes one directory, or several with colons between. Complains of one that is not there. */
bool search_add(const char *directories);

/* Appends the files in them that could be this binary or its debug file, likeliest first: those
 * filed under the build id, and those of its name at any depth. */
void search_candidates(const char *path, const char *build_id, strings *candidates);
