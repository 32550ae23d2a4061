/* Names the CUDA runtime's entry points in a stripped binary, into which nvcc links it by default.
 * Each of them loads the address of its own name, to give to profilers. */
#pragma once

#include <libelf.h>
#include <stdint.h>

/* The entry point that covers the address, as text inside `elf`. NULL for any other code. */
const char *runtime_name_at(Elf *elf, uint64_t address);
