/* What a format's file defines. format.c has the table of them all. */
#pragma once

#include "wording/typeset.h"

struct format {
    const char *name, *file_ending;
    void (*write)(FILE *out, const struct model *model, const struct view *view);
};
