/* A thread that lives while something is cached. It advances the pools' clock, clears and gives
 * back blocks that the program has stopped using, and notices other processes on the device. */
#pragma once

/* Starts it, unless it is running. No lock is held. */
void idle_trim_start(void);
