/* The assembly's macros for x86-64. base/frame.h gives the layout that a stub builds. */
#include <cet.h>

.macro function name
    .type \name, @function
    .balign 16
\name:
    .cfi_startproc
    _CET_ENDBR
.endm

.macro internal name
    .globl \name
    .hidden \name
.endm

.macro end name
    .cfi_endproc
    .size \name, . - \name
.endm

/* The usual prologue, in its longest spelling: tools such as UCX hook a function by moving its
 * first instructions, and know only these. */
.macro open_frame size
    push %rbp
    .cfi_def_cfa_offset 16
    .cfi_offset %rbp, -16
    mov %rsp, %rbp
    .cfi_def_cfa_register %rbp
    .byte 0x48, 0x81, 0xec /* sub $size, %rsp */
    .long \size
.endm

.macro save_arguments
    mov %rdi, (%rsp)
    mov %rsi, 8(%rsp)
    mov %rdx, 16(%rsp)
    mov %rcx, 24(%rsp)
    mov %r8, 32(%rsp)
    mov %r9, 40(%rsp)
.endm

.macro dispatch_row row
    open_frame 48
    mov $\row, %eax /* UCX can move this too, but not its form for %r11d */
    jmp dispatch
.endm

.macro jump_if_set pointer, otherwise
    mov \pointer(%rip), %rax
    test %rax, %rax
    jz \otherwise
    jmp *%rax
.endm

.macro define_dispatch
    .type dispatch, @function
dispatch:
    .cfi_startproc
    .cfi_def_cfa %rbp, 16
    .cfi_offset %rbp, -16
    save_arguments
    mov %eax, %edi
    mov %rsp, %rsi
    call dispatch_call
    leave
    .cfi_def_cfa %rsp, 8
    .cfi_restore %rbp
    ret
    end dispatch
.endm

/* Asks the function in %r10 what to do, with %r11 as its last argument, and leaves no trace of
 * itself if the answer is a jump. */
.macro define_detour
    function detour
    open_frame 176
    save_arguments
.irp n, 0, 1, 2, 3, 4, 5, 6, 7
    movaps %xmm\n, 48 + 16 * \n(%rsp)
.endr
    mov 8(%rbp), %rdx
    mov %r11, %rcx
    call *%r10
    mov %rdx, %r11
    mov (%rsp), %rdi
    mov 8(%rsp), %rsi
    mov 16(%rsp), %rdx
    mov 24(%rsp), %rcx
    mov 32(%rsp), %r8
    mov 40(%rsp), %r9
.irp n, 0, 1, 2, 3, 4, 5, 6, 7
    movaps 48 + 16 * \n(%rsp), %xmm\n
.endr
    leave
    .cfi_def_cfa %rsp, 8
    .cfi_restore %rbp
    test %r11, %r11
    jz 1f
    jmp *%r11
1:  ret
    end detour
.endm

.macro detour_through function
    lea \function(%rip), %r10
    jmp detour
.endm

.macro trampoline slot, onward
    _CET_ENDBR
    mov $\slot, %r11d
    jmp \onward
.endm

    .section .note.GNU-stack, "", @progbits
