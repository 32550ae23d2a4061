/* The table of stubs, one for each row of hooks.def. The includer defines the macros function, end,
 * call_dispatch_for and jump_through. */

.macro hook name
    .set has_stub, 1
    .balign ENTRY_HOOK_SIZE
.irp quick, cuLaunchKernel, cuLaunchKernel_ptsz
.ifc \name, \quick
    .set has_stub, 0
.endif
.endr
.if has_stub
    .globl \name
    function \name
.ifc \name, cuCtxGetCurrent
    .set context_row, row
    jump_through entry_context_target
.else
    call_dispatch_for row
.endif
    end \name
.else
    .skip ENTRY_HOOK_SIZE
.endif
    .set row, row + 1
.endm

    .text
    .set row, 0
    .balign ENTRY_HOOK_SIZE
    .globl entry_hooks
    .hidden entry_hooks
entry_hooks:
#define ROW(identifier, name, handler, flags) hook name;
#include "hooks.def"

    .balign ENTRY_HOOK_SIZE
    .globl entry_dispatch_context
    .hidden entry_dispatch_context
    function entry_dispatch_context
    call_dispatch_for context_row
    end entry_dispatch_context
