/* The kernels of inspect.c, whose host code says what they do. As PTX, which the driver compiles
 * for whatever GPU there is. A block's address is a multiple of 8, and its last word is mapped. */
#include "check/inspect_ptx.h"

#define FIRST_THREAD_AND_STRIDE    \
    "mov.u32 %a, %ctaid.x;\n"      \
    "mov.u32 %b, %ntid.x;\n"       \
    "mov.u32 %c, %tid.x;\n"        \
    "mad.lo.u32 %c, %a, %b, %c;\n" \
    "mov.u32 %a, %nctaid.x;\n"     \
    "mul.lo.u32 %a, %a, %b;\n"     \
    "mul.wide.u32 %at, %c, 8;\n"   \
    "mul.wide.u32 %stride, %a, 8;\n"

#define ADD_SCRAMBLED(sum)                     \
    "xor.b64 %x, %word, %salt;\n"              \
    "mul.lo.u64 %x, %x, 0xbf58476d1ce4e5b9;\n" \
    "shr.u64 %y, %x, 29;\n"                    \
    "xor.b64 %x, %x, %y;\n"                    \
    "mul.lo.u64 %x, %x, 0x94d049bb133111eb;\n" \
    "shr.u64 %y, %x, 32;\n"                    \
    "xor.b64 %x, %x, %y;\n"                    \
    "add.u64 " sum ", " sum ", %x;\n"

#define CLEAR_IF_IN_RANGE(at)                      \
    "ld.param.u64 %x, [pointers + " #at "];\n"     \
    "ld.param.u64 %y, [pointers + " #at " + 8];\n" \
    "sub.u64 %x, %word, %x;\n"                     \
    "setp.lt.u64 %p, %x, %y;\n"                    \
    "@%p mov.u64 %word, 0;\n"

#define ADD_FROM_LANE(sum)                        \
    "mov.b64 {%a, %b}, " sum ";\n"                \
    "shfl.sync.bfly.b32 %a, %a, %lane, 31, -1;\n" \
    "shfl.sync.bfly.b32 %b, %b, %lane, 31, -1;\n" \
    "mov.b64 %x, {%a, %b};\n"                     \
    "add.u64 " sum ", " sum ", %x;\n"

/* clang-format off */
const char inspect_ptx[] =
    ".version 6.0\n"
    ".target sm_50\n"
    ".address_size 64\n"

    /* A row of blocks for each of 16 struct sweep. */
    ".visible .entry gpushim_sweep(.param .align 8 .b8 sweeps[640], .param .u64 answers) {\n"
    ".reg .pred %p, %all;\n"
    ".reg .u32 %a, %b, %c;\n"
    ".reg .u64 %answer, %base, %from, %end, %at, %stride, %place, %word, %x, %byte, %wrong;\n"
    "mov.u32 %a, %ctaid.y;\n"
    "ld.param.u64 %answer, [answers];\n"
    "mad.wide.u32 %answer, %a, 8, %answer;\n"
    "mov.u64 %place, sweeps;\n"
    "mad.wide.u32 %place, %a, 40, %place;\n"
    "ld.param.u64 %base, [%place];\n"
    "ld.param.u64 %from, [%place + 8];\n"
    "ld.param.u64 %end, [%place + 16];\n"
    "ld.param.u64 %x, [%place + 24];\n"
    "setp.ne.u64 %all, %x, 0;\n"
    FIRST_THREAD_AND_STRIDE
    "and.b64 %x, %from, -8;\n"
    "@!%all add.u64 %at, %at, %x;\n"
    "mov.u64 %wrong, -1;\n"
    "word:\n"
    "setp.ge.u64 %p, %at, %end;\n"
    "@%p bra answer;\n"
    "add.u64 %place, %base, %at;\n"
    "add.u64 %x, %at, 8;\n"
    "setp.le.u64 %p, %x, %from;\n"
    "@%p st.global.u64 [%place], 0x7ffb7ffb7ffb7ffb;\n"
    "@%p bra onward;\n"
    "ld.global.u64 %word, [%place];\n"
    "xor.b64 %word, %word, 0x7ffb7ffb7ffb7ffb;\n"
    "mov.u64 %byte, %at;\n"
    /* Byte by byte, for the word that is partly the program's and for one that is wrong. */
    "byte:\n"
    "setp.eq.u64 %p, %word, 0;\n"
    "@%p bra onward;\n"
    "and.b64 %x, %word, 255;\n"
    "setp.eq.u64 %p, %x, 0;\n"
    "@%p bra next_byte;\n"
    "setp.ge.u64 %p, %byte, %from;\n"
    "@%p min.u64 %wrong, %wrong, %byte;\n"
    "or.pred %p, %p, %all;\n"
    "cvt.u32.u64 %a, %byte;\n"
    "and.b32 %a, %a, 1;\n"
    "mad.lo.s32 %a, %a, 0x7f - 0xfb, 0xfb;\n"
    "@%p st.global.u8 [%place], %a;\n"
    "next_byte:\n"
    "shr.u64 %word, %word, 8;\n"
    "add.u64 %byte, %byte, 1;\n"
    "add.u64 %place, %place, 1;\n"
    "bra byte;\n"
    "onward:\n"
    "add.u64 %at, %at, %stride;\n"
    "bra word;\n"
    "answer:\n"
    "setp.ne.u64 %p, %wrong, -1;\n"
    "@%p red.global.min.u64 [%answer], %wrong;\n"
    "ret;\n"
    "}\n"

    /* Each warp leaves a struct hashes. */
    ".visible .entry gpushim_hash(.param .u64 address, .param .u64 size, .param .u64 sums,\n"
    "                             .param .align 8 .b8 pointers[48]) {\n"
    ".reg .pred %p;\n"
    ".reg .u32 %a, %b, %c, %lane;\n"
    ".reg .u64 %base, %size, %at, %stride, %word, %salt, %x, %y, %exact, %blind;\n"
    "ld.param.u64 %base, [address];\n"
    "ld.param.u64 %size, [size];\n"
    FIRST_THREAD_AND_STRIDE
    "mov.u64 %exact, 0;\n"
    "mov.u64 %blind, 0;\n"
    "word:\n"
    "setp.ge.u64 %p, %at, %size;\n"
    "@%p bra gather;\n"
    "add.u64 %x, %base, %at;\n"
    "ld.global.u64 %word, [%x];\n"
    "sub.u64 %x, %size, %at;\n"
    "min.u64 %x, %x, 8;\n"
    "cvt.u32.u64 %a, %x;\n"
    "mad.lo.s32 %a, %a, -8, 64;\n"
    "shl.b64 %word, %word, %a;\n"
    "shr.u64 %word, %word, %a;\n"
    "shr.u64 %salt, %at, 3;\n"
    "add.u64 %salt, %salt, 1;\n"
    "mul.lo.u64 %salt, %salt, 0x9e3779b97f4a7c15;\n"
    ADD_SCRAMBLED("%exact")
    CLEAR_IF_IN_RANGE(0)
    CLEAR_IF_IN_RANGE(16)
    CLEAR_IF_IN_RANGE(32)
    ADD_SCRAMBLED("%blind")
    "add.u64 %at, %at, %stride;\n"
    "bra word;\n"
    "gather:\n"
    "mov.u32 %lane, 16;\n"
    "halve:\n"
    ADD_FROM_LANE("%exact")
    ADD_FROM_LANE("%blind")
    "shr.u32 %lane, %lane, 1;\n"
    "setp.ne.u32 %p, %lane, 0;\n"
    "@%p bra halve;\n"
    "and.b32 %a, %c, 31;\n"
    "setp.eq.u32 %p, %a, 0;\n"
    "ld.param.u64 %x, [sums];\n"
    "shr.u32 %c, %c, 5;\n"
    "mad.wide.u32 %x, %c, 16, %x;\n"
    "@%p st.global.v2.u64 [%x], {%exact, %blind};\n"
    "ret;\n"
    "}\n";
/* clang-format on */
