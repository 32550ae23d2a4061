/* Turns what CUPTI reports into the capture's times. All of it needs CUPTI loaded, and is called
 * by one thread at a time with no other lock held. Nothing here waits for the GPU. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Takes CUPTI, or fills `problem` with why it cannot. */
bool activity_attach(char *problem, size_t room);

/* Brings in the work that has finished. */
void activity_flush(void);

/* Brings in the rest, and counts as dropped what is missing from `launches`. Later work is not
 * timed. False if it looks as though another client has been given the records. */
bool activity_close(uint64_t launches);

/* The same, and leaves CUPTI free for another client. */
void activity_detach(uint64_t launches);
