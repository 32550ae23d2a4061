/* Calls that the driver refused, and the blocks that they may have meant to release. Everything
 * here needs the global lock. */
#pragma once

#include "shared/capture_format.h"

#include <stdbool.h>
#include <stddef.h>

/* The record of the block that `key` stands for, made at the first need; 0 without room. */
uint32_t refusals_watch(const void *key, const struct capture_site *site, uint64_t bytes);

/* That block's life has ended. If it was not `freed`, its context's end took it. */
void refusals_unwatch(const void *key, bool freed);

void refusals_add(uint32_t stack, uint32_t code, const struct capture_held *held, size_t count);
