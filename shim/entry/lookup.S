/* dlsym and dlopen, which must be able to jump to the real ones with their caller intact. */
#ifdef __x86_64__
#include "entry/x86_64.inc"
#else
#include "entry/aarch64.inc"
#endif

    .text
.irp name, dlsym, dlopen
    .globl \name
    function \name
    detour_through detour_\name
    end \name
    internal lookup_\name
    .set lookup_\name, \name
.endr
