/* How a process starts, forks and ends, and whom it shares its hooks with. */
#include "patcher.h"
#include "plugin.h"
#include "scenario.h"
#include "sim.h"

#include <dirent.h>
#include <errno.h>
#include <signal.h>
#include <sys/wait.h>

enum {
    LEAKED = 4096,
};

FRAME static void forget_block(void)
{
    allocate(LEAKED);
}

/* Four allocations, of which one leaks. */
static void work(void)
{
    start();
    for (int i = 0; i < 3; i++) {
        churn(1000);
        CHECK(cuCtxSynchronize()); /* so that the last finds a clean block */
    }
    forget_block();
}

static int await(pid_t child)
{
    int status = -1;
    EXPECT(child > 0 && waitpid(child, &status, 0) == child);
    return status;
}

/* STATUS: the line stays in stdio's buffer until the exit. */
SCENARIO(leaks)
{
    work();
    printf("pid %d\n", getpid());
    exit(number(arguments[0]));
}

SCENARIO(clean)
{
    start();
    churn(1000);
}

static int count_threads(void)
{
    DIR *tasks = opendir("/proc/self/task");
    int count = 0;
    for (const struct dirent *task; tasks && (task = readdir(tasks));)
        count += *task->d_name != '.';
    EXPECT(tasks && !closedir(tasks));
    return count;
}

static void expect_no_init(void)
{
    CUcontext context;
    EXPECT(cuCtxGetCurrent(&context) == CUDA_ERROR_NOT_INITIALIZED);
}

SCENARIO(idle)
{
    EXPECT(count_threads() == 1);
}

SCENARIO(asks_only)
{
    CUdeviceptr block;
    expect_no_init();
    EXPECT(cuMemAlloc(&block, 1) == CUDA_ERROR_NOT_INITIALIZED);
    EXPECT(!atexit(expect_no_init));
}

static CUdeviceptr for_atexit, for_destructor;

static void free_at_exit(void)
{
    cuMemFree(for_atexit);
}

__attribute__((destructor)) static void free_in_destructor(void)
{
    if (for_destructor)
        cuMemFree(for_destructor);
}

/* PLUGIN C++-PLUGIN: the first handler runs after the driver's teardown. */
SCENARIO(destructors)
{
    EXPECT(!atexit(free_at_exit));
    start();
    for_atexit = allocate(100);
    for_destructor = allocate(200);
    plugin_keep(300);
    PLUGIN_CALL(load(arguments[0], RTLD_NOW | RTLD_LOCAL), plugin_keep)(400);
    ((void (*)(size_t))dlsym(load(arguments[1], RTLD_NOW), "keep_in_global"))(500);
    forget_block();
}

static atomic_int threads_working;

static void *allocate_for_ever(void *unused)
{
    start();
    churn(512);
    threads_working++;
    for (size_t i = 0;; i++) {
        CUdeviceptr block;
        if (!cuMemAlloc(&block, 512 << i % 8))
            cuMemFree(block);
        if (i % 16 == 0)
            sched_yield();
    }
    return unused;
}

static void start_allocating(int threads)
{
    for (int i = 0; i < threads; i++)
        spawn(allocate_for_ever, NULL);
    while (threads_working < threads)
        sched_yield();
}

static void linger(void)
{
    usleep(200);
}

/* THREADS COUNT: that many processes, each a child of this one, which never uses CUDA. */
SCENARIO(warm_exits)
{
    for (int i = number(arguments[1]); i > 0; i--) {
        pid_t child = fork();
        if (!child) {
            sim.strict_exit = true;
            EXPECT(!atexit(linger));
            work();
            start_allocating(number(arguments[0]));
            exit(7);
        }
        EXPECT(await(child) == W_EXITCODE(7, 0));
    }
}

SCENARIO(family)
{
    work();
    CUdeviceptr block = allocate(100);
    for (int i = 0; i < 2; i++) {
        pid_t child = fork();
        if (!child)
            exit(cuInit(0) == CUDA_SUCCESS || cuMemFree(block) == CUDA_SUCCESS);
        EXPECT(await(child) == 0);
    }
    CHECK(cuMemFree(block));
    EXPECT(system("true") == 0); // NOLINT(cert-env33-c): a shell that inherits the preload
    EXPECT(chdir("/") == 0);
    printf("pid %d\n", getpid());
}

/* THREADS COUNT */
SCENARIO(forks)
{
    work();
    start_allocating(number(arguments[0]));
    for (int i = number(arguments[1]); i > 0; i--) {
        pid_t child = fork();
        if (!child) {
            CUdeviceptr block;
            void *driver = load("libcuda.so.1", RTLD_NOW);
            __typeof__(&cuMemAlloc) found = dlsym(driver, "cuMemAlloc_v2");
            EXPECT(found(&block, 1000) == CUDA_ERROR_NOT_INITIALIZED);
            EXPECT(cuMemAlloc(&block, 512) == CUDA_ERROR_NOT_INITIALIZED);
            EXPECT(!dlclose(driver));
            exit(0);
        }
        EXPECT(await(child) == 0);
    }
}

static void die_again(int number)
{
    signal(number, SIG_DFL);
    raise(number);
}

/* HOW [COMMAND...] */
SCENARIO(ends)
{
    const char *how = arguments[0];
    work();
    if (!strcmp(how, "exec"))
        execvp(arguments[1], arguments + 1);
    if (!strcmp(how, "abort"))
        abort();
    if (!strcmp(how, "handler"))
        signal(SIGSEGV, die_again);
    if (!strcmp(how, "segfault") || !strcmp(how, "handler"))
        *(volatile int *)(uintptr_t)number("8") = 0;
    dprintf(STDOUT_FILENO, "pid %d\n", getpid());
    for (;;)
        pause();
}

static int sudden_status;
static CUdeviceptr freed_by_handler;

static void end_suddenly(int number)
{
    (void)number;
    _exit(sudden_status);
}

static void must_not_run(void)
{
    dprintf(STDOUT_FILENO, "an exit handler ran\n");
}

static void free_in_handler(void)
{
    CHECK(cuMemFree(freed_by_handler));
}

/* HOW STATUS: prints nothing, unless stdio is flushed or an exit handler runs. */
SCENARIO(sudden)
{
    const char *how = arguments[0];
    sudden_status = number(arguments[1]);
    work();
    EXPECT(!atexit(must_not_run));
    printf("buffered");
    if (!strcmp(how, "_Exit"))
        _Exit(sudden_status);
    if (!strcmp(how, "quick_exit")) {
        freed_by_handler = allocate(100);
        EXPECT(!at_quick_exit(free_in_handler));
        quick_exit(sudden_status);
    }
    if (!strcmp(how, "children")) {
        pid_t child = vfork(); // NOLINT(*vfork*): it is what is tested
        if (!child)
            _exit(0);
        EXPECT(await(child) == 0);
        if (!(child = fork()))
            _exit(0);
        EXPECT(await(child) == 0);
    }
    if (!strcmp(how, "threads"))
        start_allocating(4);
    if (strstr(how, "signal")) {
        static char stack[1 << 16];
        EXPECT(!sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL));
        struct sigaction action = {.sa_handler = end_suddenly,
                                   .sa_flags = strcmp(how, "signal") ? SA_ONSTACK : 0};
        EXPECT(!sigaction(SIGALRM, &action, NULL));
        raise(SIGALRM);
    }
    if (!strcmp(how, "interrupted")) {
        signal(SIGALRM, end_suddenly);
        ualarm(2000, 0);
        for (;;)
            churn(1000);
    }
    _exit(sudden_status);
}

static void print_signal_state(void)
{
    sigset_t mask;
    pthread_sigmask(SIG_BLOCK, NULL, &mask);
    for (int signal = 1; signal < NSIG; signal++) {
        struct sigaction action = {0};
        sigaction(signal, NULL, &action);
        printf("%d", (action.sa_handler != SIG_DFL) + 2 * sigismember(&mask, signal));
    }
    putchar('\n');
}

SCENARIO(signal_state)
{
    print_signal_state();
    work();
    print_signal_state();
}

static void on_child(int number)
{
    (void)number;
    _exit(STATUS_BROKEN);
}

static void *reap(void *unused)
{
    for (;;) {
        EXPECT(wait(NULL) < 0 && errno == ECHILD);
        usleep(100);
    }
    return unused;
}

/* handle|ignore */
SCENARIO(watches_children)
{
    signal(SIGCHLD, strcmp(arguments[0], "ignore") ? on_child : SIG_IGN);
    spawn(reap, NULL);
    work();
}

static volatile sig_atomic_t signals_taken;

static void take_signal(int number)
{
    (void)number;
    signals_taken++;
}

/* Needs the library. A signal that main blocks stays pending only if the other thread does too. */
SCENARIO(idle_thread)
{
    start();
    CUdeviceptr block = allocate(1000);
    EXPECT(count_threads() == 1);
    CHECK(cuMemFree(block));
    EXPECT(count_threads() == 2);

    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, NULL);
    for (int number = 1; number <= SIGRTMAX; number++) {
        if (signal(number, take_signal) != SIG_ERR)
            kill(getpid(), number);
    }
    usleep(50000);
    EXPECT(!signals_taken);
}

static void print_blocks(void)
{
    printf("the driver holds %ld blocks\n", (long)sim.allocations);
}

SCENARIO(main_leaves)
{
    work();
    EXPECT(!atexit(print_blocks));
    pthread_exit(NULL);
}

/* PATCHER FUNCTION early|late: prints what the patcher saw, and what the driver released. */
SCENARIO(patched)
{
    void *patcher = load(arguments[0], RTLD_NOW);
    void (*patch)(void) = dlsym(patcher, arguments[1]);
    bool early = !strcmp(arguments[2], "early");
    if (early)
        patch();
    start();
    CUdeviceptr block = allocate(1000);
    if (!early)
        patch();

    long released = 0;
    for (unsigned i = 0; i < 5; i++) {
        unsigned back = 0;
        CHECK(cuMemcpyHtoD(block, &i, sizeof i));
        CHECK(cuMemcpyDtoH(&back, block, sizeof back));
        EXPECT(back == i);
        released += sim.allocations;
        CHECK(cuMemFree(block));
        released -= sim.allocations;
        block = i < 4 ? allocate(1000) : 0;
    }
    const struct patcher_counts *counts = dlsym(patcher, "patcher_counts");
    printf("%zu %zu %ld\n", counts->frees, counts->bytes, released);
}

/* A rank of a real Open MPI job, of which rank 2 leaks. No header is needed for so little. */
SCENARIO(mpi_rank)
{
    void *mpi = load("libmpi.so.40", RTLD_NOW | RTLD_GLOBAL);
    void *world = dlsym(mpi, "ompi_mpi_comm_world");
    int rank;
    start();
    churn(1000);
    EXPECT(!((int (*)(int *, char ***))dlsym(mpi, "MPI_Init"))(NULL, NULL));
    EXPECT(!((int (*)(void *, int *))dlsym(mpi, "MPI_Comm_rank"))(world, &rank));
    if (rank == 2)
        work();
    EXPECT(!((int (*)(void *))dlsym(mpi, "MPI_Barrier"))(world));
    EXPECT(!((int (*)(void))dlsym(mpi, "MPI_Finalize"))());
}

int main(int argc, char **argv)
{
    (void)argc;
    return play(argv);
}
