/* The assembly's macros for AArch64. base/frame.h gives the layout that a stub builds. */
.macro function name
    .type \name, %function
\name:
    .cfi_startproc
    hint 34 /* bti c */
.endm

.macro internal name
    .globl \name
    .hidden \name
.endm

.macro end name
    .cfi_endproc
    .size \name, . - \name
.endm

.macro open_frame size
    sub sp, sp, #\size + 16
    .cfi_def_cfa_offset \size + 16
    stp x29, x30, [sp, #\size]
    .cfi_offset x29, -16
    .cfi_offset x30, -8
    add x29, sp, #\size
    stp x0, x1, [sp]
    stp x2, x3, [sp, #16]
    stp x4, x5, [sp, #32]
    stp x6, x7, [sp, #48]
.endm

.macro close_frame size
    ldp x29, x30, [sp, #\size]
    add sp, sp, #\size + 16
    .cfi_def_cfa_offset 0
    .cfi_restore x29
    .cfi_restore x30
.endm

.macro dispatch_row row
    mov w9, #\row
    b dispatch
.endm

.macro jump_if_set pointer, otherwise
    adrp x16, \pointer
    ldr x16, [x16, :lo12:\pointer]
    cbz x16, \otherwise
    br x16
.endm

.macro define_dispatch
    function dispatch
    open_frame 64
    mov w0, w9
    mov x1, sp
    bl dispatch_call
    close_frame 64
    ret
    end dispatch
.endm

/* Asks the function in x10 what to do, with x9 as its last argument, and leaves no trace of itself
 * if the answer is a jump. */
.macro define_detour
    function detour
    open_frame 208
    stp q0, q1, [sp, #64]
    stp q2, q3, [sp, #96]
    stp q4, q5, [sp, #128]
    stp q6, q7, [sp, #160]
    str x8, [sp, #192]
    mov x2, x30
    mov x3, x9
    blr x10
    mov x9, x0
    mov x16, x1
    ldp x0, x1, [sp]
    ldp x2, x3, [sp, #16]
    ldp x4, x5, [sp, #32]
    ldp x6, x7, [sp, #48]
    ldp q0, q1, [sp, #64]
    ldp q2, q3, [sp, #96]
    ldp q4, q5, [sp, #128]
    ldp q6, q7, [sp, #160]
    ldr x8, [sp, #192]
    close_frame 208
    cbz x16, 1f
    br x16
1:  mov x0, x9
    ret
    end detour
.endm

.macro detour_through function
    adr x10, \function
    b detour
.endm

.macro trampoline slot, onward
    hint 34
    mov w9, #\slot
    b \onward
.endm

    .section .note.GNU-stack, "", %progbits
