#include "base/cores.h"

#include "base/clock.h"
#include "base/sizes.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define COUNT_SHELF_LIFE (100 * MILLISECOND)

enum {
    TEXT = 4096, /* a dozen cgroups with Kubernetes' paths */
};

/* The start of a file, or "". */
__attribute__((format(printf, 3, 4))) static char *read_text(const struct cores *cores,
                                                             char text[TEXT], const char *path, ...)
{
    va_list arguments;
    va_start(arguments, path);
    int at = snprintf(text, TEXT, "%s", cores->root ? cores->root : "");
    vsnprintf(text + at, TEXT - (size_t)at, path, arguments);
    va_end(arguments);
    int fd = open(text, O_RDONLY | O_CLOEXEC);
    ssize_t length = fd < 0 ? 0 : read(fd, text, TEXT - 1);
    if (fd >= 0)
        close(fd);
    text[length > 0 ? length : 0] = '\0';
    return text;
}

/* "max" and -1 mean that there is none. */
static unsigned quota_of(const struct cores *cores, const char *group, bool unified)
{
    char text[TEXT], *rest;
    read_text(cores, text, "/sys/fs/cgroup%s%s/%s", unified ? "" : "/cpu", group,
              unified ? "cpu.max" : "cpu.cfs_quota_us");
    long quota = strtol(text, &rest, 10);
    if (quota > 0 && !unified)
        rest = read_text(cores, text, "/sys/fs/cgroup/cpu%s/cpu.cfs_period_us", group);
    long period = strtol(rest, NULL, 10);
    return quota <= 0 || period <= 0 ? UINT_MAX : quota < period ? 1 : (unsigned)(quota / period);
}

/* The smallest of every group above ours. A container may see its own as the top one. */
static unsigned find_quota(const struct cores *cores)
{
    char text[TEXT], *lines = read_text(cores, text, "/proc/self/cgroup");
    unsigned quota = UINT_MAX;
    for (char *line; (line = strsep(&lines, "\n"));) {
        strsep(&line, ":");
        const char *controllers = strsep(&line, ":");
        if (!line || (*controllers && !strstr(controllers, "cpu")))
            continue;
        for (char *end = strchr(line, '\0'); end; end = strrchr(line, '/')) {
            *end = '\0';
            quota = smaller(quota, quota_of(cores, line, !*controllers));
        }
    }
    return quota;
}

/* The list reads "0-15,32-47". Without one, every core counts. */
static void find_node(struct cores *cores, unsigned node)
{
    char text[TEXT], *at = read_text(cores, text, "/sys/devices/system/node/node%u/cpulist", node);
    cores->node = node + 1;
    memset(&cores->on_node, *at ? 0 : 0xff, sizeof cores->on_node);
    for (; *at >= '0' && *at <= '9'; at += *at == ',') {
        unsigned long first = strtoul(at, &at, 10);
        unsigned long last = *at == '-' ? strtoul(at + 1, &at, 10) : first;
        for (; first <= last && first < CPU_SETSIZE; first++)
            CPU_SET(first, &cores->on_node);
    }
}

/* In the whole machine, the caller included: "0.20 0.18 0.12 3/80 11206". */
static unsigned count_running(const struct cores *cores)
{
    char text[TEXT], *slash = strchr(read_text(cores, text, "/proc/loadavg"), '/');
    const char *space = slash ? memrchr(text, ' ', (size_t)(slash - text)) : NULL;
    return space ? (unsigned)strtoul(space, NULL, 10) : 0;
}

/* The same in this process, less the library's: "11206 (name) R 1 ...". */
static unsigned count_own_running(const struct cores *cores)
{
    char text[TEXT];
    snprintf(text, sizeof text, "%s/proc/self/task", cores->root ? cores->root : "");
    DIR *threads = opendir(text);
    unsigned running = 0;
    for (const struct dirent *thread; threads && (thread = readdir(threads));) {
        if (*thread->d_name == '.')
            continue;
        read_text(cores, text, "/proc/self/task/%s/stat", thread->d_name);
        running += strstr(text, ") R ") && !strstr(text, " (gpushim");
    }
    if (threads)
        closedir(threads);
    return running;
}

unsigned cores_spare(struct cores *cores, unsigned helpers, cpu_set_t *set)
{
    unsigned node = 0;
    if (sched_getaffinity(0, sizeof *set, set) != 0)
        return 1;
    if (!cores->quota)
        cores->quota = find_quota(cores);
    if (!cores->online)
        cores->online = (unsigned)sysconf(_SC_NPROCESSORS_ONLN);
    syscall(SYS_getcpu, NULL, &node, NULL);
    if (cores->node != node + 1)
        find_node(cores, node);
    unsigned allowed = (unsigned)CPU_COUNT(set);
    CPU_AND(set, set, &cores->on_node);
    unsigned near = (unsigned)CPU_COUNT(set);
    if (smaller(near, cores->quota) <= 1)
        return 1;

    /* Linux does not say cheaply where the others run, so they are taken to be spread evenly. But
     * this process's own are on its cores, and use its quota. */
    unsigned others = excess(count_running(cores), 1 + helpers), own = 0;
    if (others && smaller(allowed, cores->quota) < cores->online) {
        if (clock_now() - cores->counted_at > COUNT_SHELF_LIFE) {
            cores->own_running = excess(count_own_running(cores), 1);
            cores->counted_at = clock_now();
        }
        own = smaller(cores->own_running, others);
    }
    unsigned busy = (own * near + allowed - 1) / allowed +
                    ((others - own) * near + cores->online / 2) / cores->online;
    return 1 + excess(smaller(excess(near, busy), excess(cores->quota, own)), 1);
}
