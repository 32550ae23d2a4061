/* Closes the capture at exit and has it reported. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* At the first CUDA call: empties the report file, so that a crash leaves no older report. */
void exit_report_prepare(void);

enum exit_way {
    EXIT_ORDERLY, /* exit, after the last destructor */
    EXIT_SUDDEN,  /* _exit and its like, which must leave stdio unflushed */
};

/* Reports once, however often it is called. Returns the status to exit with: `status`, or for a
 * leak GPUSHIM_LEAK_EXITCODE. A signal handler may come here, even from inside a hook. */
int exit_report(int status, enum exit_way way);

/* Reports the first failed allocation at once, to where the exit report will go. */
void exit_report_out_of_memory(uint64_t requested);
