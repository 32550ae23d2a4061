#include "entry/pytorch.h"
#ifdef __x86_64__
#include "entry/x86_64.inc"
#else
#include "entry/aarch64.inc"
#endif

    .text
    .globl PYTORCH_BACKWARD
    function PYTORCH_BACKWARD
    detour_through detour_backward
    end PYTORCH_BACKWARD
