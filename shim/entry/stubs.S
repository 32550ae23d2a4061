/* A stub for each row of hooks.def, except the four that are written in C, and the trampolines for entry points that have no row. */
#include "entry/stubs.h"
#ifdef __x86_64__
#include "entry/x86_64.inc"
#else
#include "entry/aarch64.inc"
#endif

.macro hook name
    .set has_stub, 1
    .balign STUB_SIZE
.irp in_c, cuLaunchKernel, cuLaunchKernel_ptsz, cuGetProcAddress, cuGetProcAddress_v2
.ifc \name, \in_c
    .set has_stub, 0
.endif
.endr
.if has_stub
    .globl \name
    function \name
.ifc \name, cuCtxGetCurrent
    .set context_row, row
    jump_if_set driver_context_shortcut, dispatch_context
.else
    dispatch_row row
.endif
    end \name
.else
    .skip STUB_SIZE
.endif
    .set row, row + 1
.endm

    .text
    .set row, 0
    .balign STUB_SIZE
    internal stubs_table
stubs_table:
#define ROW(identifier, name, ...) hook name;
#include "driver/hooks.def"

    .balign STUB_SIZE
    function dispatch_context
    dispatch_row context_row
    end dispatch_context

    define_dispatch
    internal detour
    define_detour

    .balign TRAMPOLINE_SIZE
    internal stubs_trampolines
    .type stubs_trampolines, %function
stubs_trampolines:
    .cfi_startproc
    .set slot, 0
.rept TRAMPOLINES
    trampoline slot, 1f
    .balign TRAMPOLINE_SIZE
    .set slot, slot + 1
.endr
1:  detour_through detour_unknown
    end stubs_trampolines
