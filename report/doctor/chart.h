/* The doctor's findings, printed as they are made. */
#pragma once

#include "base/util.h"

enum grade {
    GRADE_OK,
    GRADE_WARNING, /* gpushim works, but gives less than it could */
    GRADE_PROBLEM, /* it does not work, or sees nothing */
    GRADES,
};

struct chart {
    unsigned counts[GRADES];
};

void chart_add(struct chart *chart, enum grade grade, const char *subject, const char *format, ...)
    PRINTF(4);

/* What to change, under the latest finding. */
void chart_advise(const char *format, ...) PRINTF(1);

/* Prints the verdict, and returns the exit status. */
int chart_close(const struct chart *chart);
