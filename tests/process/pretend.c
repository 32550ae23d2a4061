/* A preload that makes a process look like the first one of a container on the host PRETEND_HOST,
 * started at the same instant as every other. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

int gethostname(char *name, size_t len)
{
    snprintf(name, len, "%s", getenv("PRETEND_HOST"));
    return 0;
}

pid_t getpid(void)
{
    return 1;
}

int clock_gettime(clockid_t clock_id, struct timespec *tp)
{
    if (clock_id != CLOCK_REALTIME)
        return (int)syscall(SYS_clock_gettime, clock_id, tp);
    *tp = (struct timespec){.tv_sec = 4000000000};
    return 0;
}
