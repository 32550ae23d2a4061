/* What the process looked like when the library was loaded. By its first CUDA call it may have
 * changed its directory, its environment and its descriptors. */
#pragma once

#include "shared/options.h"

struct settings {
    struct options options;   /* with absolute paths */
    bool pool_chosen;         /* GPUSHIM_POOL was set */
    bool under_sanitizer;     /* compute-sanitizer started the process */
    bool under_ncu;           /* Nsight Compute did */
    bool framework_pools_off; /* the tool was given --no-framework-pools */
    bool per_test;            /* or --per-test */
    int rank;
    char directory[PATH_MAX];
    char problems[1024]; /* lines about bad variables, held back until CUDA is used */
};

/* Only settings_load writes it. */
extern struct settings settings;

void settings_load(void);

/* The path of `relative`, taken from the library's own directory. Asks the loader. */
bool settings_beside_library(const char *relative, char path[PATH_MAX]);
