/* Programs that run on stacks of their own making, with unmapped memory right above them. */
#include "scenario.h"

#include <sys/mman.h>
#include <ucontext.h>

/* Room for three stacks of 1 MiB, each with a hole above it. */
static char *stack_number(int number)
{
    static char *area;
    if (!area)
        area = mmap(NULL, 8 * MIB, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    char *stack = area + 2 * number * MIB;
    EXPECT(mprotect(stack, MIB, PROT_READ | PROT_WRITE) == 0);
    return stack;
}

FRAME static void work(void)
{
    churn(4096);
}

/* Fewer words lie above the call than any entry point has arguments. */
SCENARIO(stack_top)
{
    static ucontext_t outer, inner;
    start();
    getcontext(&inner);
    inner.uc_stack = (stack_t){.ss_sp = stack_number(0), .ss_size = MIB};
    inner.uc_link = &outer;
    makecontext(&inner, work, 0);
    EXPECT(swapcontext(&outer, &inner) == 0);
}

/* Calls a function on another stack. The unwinder finds the way back through a plain register. */
void call_on(void (*function)(void), void *top);
__asm__(".pushsection .text\n"
        ".type call_on, @function\n"
        "call_on: .cfi_startproc\n"
#ifdef __x86_64__
        "push %r12; .cfi_def_cfa_offset 16; .cfi_offset %r12, -16\n"
        "mov %rsp, %r12; .cfi_def_cfa_register %r12\n"
        "mov %rsi, %rsp; call *%rdi; mov %r12, %rsp; pop %r12; ret\n"
#else
        "stp x19, x30, [sp, -16]!; .cfi_def_cfa_offset 16\n"
        ".cfi_offset x19, -16; .cfi_offset x30, -8\n"
        "mov x19, sp; .cfi_def_cfa_register x19\n"
        "mov sp, x1; blr x0; mov sp, x19; ldp x19, x30, [sp], 16; ret\n"
#endif
        ".cfi_endproc; .size call_on, . - call_on\n"
        ".popsection");

/* From the second stack, the distance that led to the thread's own from the first ends in a hole.
 */
static void *switch_twice(void *unused)
{
    start();
    for (volatile int i = 0; i < 2; i++)
        call_on(work, stack_number(i) + MIB - 1024);
    return unused;
}

SCENARIO(stack_switch)
{
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    EXPECT(pthread_attr_setstack(&attributes, stack_number(2), MIB) == 0);
    EXPECT(pthread_create(&thread, &attributes, switch_twice, NULL) == 0);
    pthread_join(thread, NULL);
}

int main(int argc, char **argv)
{
    (void)argc;
    return play(argv);
}
