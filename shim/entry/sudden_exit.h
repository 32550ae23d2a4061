/* The hooks of _exit, _Exit and quick_exit, by which workers such as Python's end normally. */
#pragma once

/* At start-up, since a signal handler or the child of a vfork cannot ask the loader. */
void sudden_exit_load(void);
