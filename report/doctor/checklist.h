/* The results of the doctor's checks, each printed as soon as it is known. */
#pragma once

#include "base/util.h"

enum grade {
    GRADE_OK,
    GRADE_WARNING, /* gpushim works, but gives less than it could */
    GRADE_PROBLEM, /* it does not work, or sees nothing */
    GRADES,
};

struct checklist {
    unsigned counts[GRADES];
};

void checklist_add(struct checklist *checklist, enum grade grade, const char *subject,
                   const char *format, ...) PRINTF(4);

/* Says what to change, below the latest result. */
void checklist_advise(const char *format, ...) PRINTF(1);

/* Prints the verdict, and returns the exit status. */
int checklist_finish(const struct checklist *checklist);
