/* Finds CUPTI at run time. */
#pragma once

#include "cupti/abi.h"

struct cupti {
#define MEMBER(name, ...) int (*(name))(__VA_ARGS__);
    CUPTI_FUNCTIONS(MEMBER)
#undef MEMBER
};

extern struct cupti cupti;

/* Fills `cupti`, or `problem` with why it cannot. Asks the loader. */
bool cupti_load(int driver_version, char *problem, size_t room);
