/* What the doctor needs to know of an ELF file. */
#pragma once

#include "base/util.h"

struct binary {
    unsigned machine, bits;
    bool runnable;     /* not an object file or a core */
    char *interpreter; /* NULL in a static program */
    strings needed;    /* libraries */
    strings exports;   /* functions */
    bool has_lines;    /* in it, or in a separate debug file */
    bool has_names;    /* of functions that it does not export */
    bool has_build_id;
};

/* Returns NULL, or a problem such as "cannot be read". Either way the binary needs binary_free. */
const char *binary_read(struct binary *binary, const char *path);
void binary_free(struct binary *binary);

/* The first item that matches one of the patterns, which end with NULL; or NULL. */
const char *binary_find(const strings *items, const char *const *patterns);
