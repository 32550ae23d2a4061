/* The library as an NVTX tool. */
#pragma once

/* What NVTX calls InitializeInjectionNvtx2. */
int nvtx_attach(const void *(*export_table)(unsigned id));
