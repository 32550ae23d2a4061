/* Each thread's open NVTX ranges. Opening one only copies its label: most never see an allocation,
 * and many are opened before there is a capture. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum {
    RANGE_LABEL_SIZE = 240, /* with its NUL; a longer one is cut */
};

#define RANGE_OTHERS "(other ranges)" /* stands for what is beyond a limit */

bool ranges_any_open(void);

/* Returns where to write the label, or NULL if the range can only be counted. */
char *ranges_push(const void *domain);
void ranges_pop(const void *domain);

/* The reference of the innermost label's record, or 0. Needs the global lock. */
uint32_t ranges_innermost(void);
