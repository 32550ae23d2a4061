/* What a check has found, and the launches that a finding names. All of it needs the global lock.
 */
#pragma once

#include "shared/capture_format.h"

#include <stddef.h>

struct capture_hunt *findings_status(void);

void findings_add(struct capture_finding finding);
void findings_unchecked(enum capture_bug why, const struct capture_site *site);

/* Counts from 0, among the blocks of a site or the copies of a stack. */
uint64_t findings_next_ordinal(uint32_t record);

void findings_note_launch(const struct capture_kernel *kernel);
uint64_t findings_launches(void);

/* The kernels launched since findings_launches had that value, latest first. */
void findings_list_kernels(uint64_t since, uint32_t *kernels, size_t room);
