/* Closes the capture at exit and has it reported. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* At the first CUDA call: empties the report file, so that a crash leaves no older report. */
void exit_report_prepare(void);

/* Returns whether the process leaked. `interrupted`: this thread is inside a hook. */
bool exit_report(int status, bool interrupted);

/* Reports the first failed allocation at once, to where the exit report will go. */
void exit_report_out_of_memory(uint64_t requested);
