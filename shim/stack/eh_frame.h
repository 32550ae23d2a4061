/* Reads from a module's unwind tables how to get from a frame to its caller's. */
#pragma once

#include <link.h>
#include <stdint.h>

/* How the caller's stack pointer is found. DWARF calls that the CFA. */
enum rule_kind {
    RULE_UNUSUAL,   /* in none of these ways, or there is no table */
    RULE_OUTERMOST, /* there is no caller */
    RULE_FROM_SP,   /* sp + cfa */
    RULE_FROM_FP,   /* fp + cfa */
    /* It is stored at fp + cfa. When GCC realigns the stack, it leaves a gap of any size above the
     * frame record, to which fp points. The record has a copy of the return address. */
    RULE_REALIGNED,
};

/* Offsets are in words. */
struct rule {
    uint64_t kind : 3;
    int64_t cfa : 21;
    int64_t return_address : 20, fp : 20; /* where they are saved, from the CFA; 0 if fp is not */
};

/* The rule for a frame that is executing the instruction at `address`. */
struct rule eh_frame_rule(const struct dl_phdr_info *module, uintptr_t address);
