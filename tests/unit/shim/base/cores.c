/* Against made-up /proc and /sys trees, for a machine of 32 cores. */
#include "base/cores.h"

#include "expect.h"

#include <ftw.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static int allowed;

/* Stands in for libc's. */
int sched_getaffinity(pid_t pid, size_t size, cpu_set_t *set)
{
    memset(set, 0, size);
    for (int i = 0; i < allowed; i++)
        CPU_SET(i, set);
    return pid;
}

static void put(const char *path, const char *text)
{
    char *copy = strdup(path);
    for (char *slash = copy; (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        mkdir(copy, 0700);
    }
    free(copy);
    FILE *file = fopen(path, "w");
    EXPECT(file && fputs(text, file) >= 0 && !fclose(file));
}

static cpu_set_t set;

static unsigned spare(int cores_allowed, unsigned running, unsigned helpers)
{
    char load[64];
    snprintf(load, sizeof load, "0.20 0.18 0.12 %u/80 11206\n", running);
    put("proc/loadavg", load);
    allowed = cores_allowed;
    return cores_spare(&(struct cores){.root = ".", .online = 32}, helpers, &set);
}

static void test_load(void)
{
    EXPECT_EQUAL(spare(32, 1, 0), 32);
    EXPECT_EQUAL(spare(1, 1, 0), 1);
    EXPECT_EQUAL(spare(32, 9, 0), 24);
    EXPECT_EQUAL(spare(32, 9, 8), 32);
    EXPECT_EQUAL(spare(32, 50, 0), 1);
    EXPECT_EQUAL(spare(4, 4, 0), 4); /* the others belong to other processes */

    put("proc/self/task/1/stat", "1 (app) R 0");
    put("proc/self/task/2/stat", "2 (app) S 0");
    put("proc/self/task/3/stat", "3 (gpushim-copy) R 0");
    put("proc/self/task/4/stat", "4 (an app) R 0");
    put("proc/self/task/5/stat", "5 (app) R 0");
    EXPECT_EQUAL(spare(4, 4, 0), 2);
}

static void test_quotas(void)
{
    put("proc/self/cgroup", "0::/jobs/mine\n");
    put("sys/fs/cgroup/jobs/mine/cpu.max", "max 100000\n");
    EXPECT_EQUAL(spare(32, 1, 0), 32);
    put("sys/fs/cgroup/jobs/cpu.max", "650000 100000\n");
    EXPECT_EQUAL(spare(32, 1, 0), 6);
    EXPECT_EQUAL(spare(32, 3, 0), 4);
    put("sys/fs/cgroup/cpu.max", "50000 100000\n");
    EXPECT_EQUAL(spare(32, 1, 0), 1);

    put("proc/self/cgroup", "5:memory:/docker/1\n4:cpu,cpuacct:/docker/1\n");
    put("sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n");
    put("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n");
    EXPECT_EQUAL(spare(32, 1, 0), 32);
    put("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "300000\n");
    EXPECT_EQUAL(spare(32, 1, 0), 3);
    char groups[4096] = "";
    for (int i = 12; i > 0; i--)
        snprintf(strchr(groups, 0), 256, "%d:%s:/kubepods.slice/%0170d\n", i,
                 i == 4 ? "cpu,cpuacct" : "pids", 0);
    put("proc/self/cgroup", groups);
    EXPECT_EQUAL(spare(32, 1, 0), 3);
    put("proc/self/cgroup", "");
}

static void test_node(void)
{
    for (int node = 0; node < 64; node++) {
        char path[64];
        snprintf(path, sizeof path, "sys/devices/system/node/node%d/cpulist", node);
        put(path, "0-7,16,18-24\n");
    }
    EXPECT_EQUAL(spare(32, 1, 0), 16);
    EXPECT(CPU_ISSET(16, &set) && !CPU_ISSET(17, &set) && CPU_ISSET(24, &set));
    EXPECT_EQUAL(spare(32, 9, 0), 12);
    EXPECT_EQUAL(spare(12, 1, 0), 8);
}

static int remove_one(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status, (void)type, (void)place;
    return remove(path);
}

int main(void)
{
    char root[] = "/tmp/cores-XXXXXX";
    EXPECT(mkdtemp(root) && !chdir(root));
    test_load();
    test_quotas();
    test_node();
    return nftw(root, remove_one, 8, FTW_DEPTH);
}
