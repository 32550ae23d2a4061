/* uthash, which would otherwise exit without a word when memory runs out. */
#pragma once

#include "base/util.h"

#include <uthash.h>

#undef uthash_fatal
#define uthash_fatal(message) exit_out_of_memory()
