/* What taking stacks must get right, and must leave alone. */
#include "plugin.h"
#include "scenario.h"

#include <alloca.h>
#include <fcntl.h>
#include <link.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/wait.h>

#pragma GCC diagnostic ignored "-Wvla"

/* Calls function(size) from a frame that keeps a frame pointer but has no unwind information. With
 * `junk` the frame pointer is that instead. */
void without_unwind_info(size_t size, void (*function)(size_t), void *junk);
__asm__(".pushsection .text\n"
        ".type without_unwind_info, @function\n"
        "without_unwind_info:\n"
#ifdef __x86_64__
        "push %rbp; mov %rsp, %rbp; test %rdx, %rdx; cmovnz %rdx, %rbp; call *%rsi; pop %rbp; ret\n"
#else
        "stp x29, x30, [sp, -16]!; mov x29, sp; cmp x2, 0; csel x29, x2, x29, ne; blr x1\n"
        "ldp x29, x30, [sp], 16; ret\n"
#endif
        ".size without_unwind_info, . - without_unwind_info\n"
        ".popsection");

/* Likewise, from a frame whose caller is found through a plain register, which takes libunwind. */
void unusual_frame(size_t size, void (*function)(size_t));
__asm__(".pushsection .text\n"
        ".type unusual_frame, @function\n"
        "unusual_frame: .cfi_startproc\n"
#ifdef __x86_64__
        "push %r12; .cfi_def_cfa_offset 16; .cfi_offset %r12, -16\n"
        "mov %rsp, %r12; .cfi_def_cfa_register %r12; call *%rsi; pop %r12; ret\n"
#else
        "stp x19, x30, [sp, -16]!; .cfi_def_cfa_offset 16\n"
        ".cfi_offset x19, -16; .cfi_offset x30, -8\n"
        "mov x19, sp; .cfi_def_cfa_register x19; blr x1; ldp x19, x30, [sp], 16; ret\n"
#endif
        ".cfi_endproc; .size unusual_frame, . - unusual_frame\n"
        ".popsection");

FRAME static void below_leaf(size_t size)
{
    churn(size);
}

FRAME static void leaf(size_t size)
{
    if (getenv("UNUSUAL_LEAF"))
        unusual_frame(size, below_leaf);
    else
        churn(size);
}

/* Each value of `path` gives another stack. */
FRAME static void descend(unsigned path, int depth) // NOLINT(misc-no-recursion)
{
    if (!depth) {
        leaf(64);
    } else if (path & 1) {
        descend(path >> 1, depth - 1);
        __asm__ volatile("nop"); /* so that the two calls stay two */
    } else {
        descend(path >> 1, depth - 1);
    }
}

/* The ways from a caller to leaf(). `room` changes from call to call. */

FRAME static void through_fixed(size_t size, size_t room)
{
    (void)room;
    leaf(size);
}

/* Nothing is written to the room, so the return addresses of earlier calls still lie in it. */
FRAME static void through_alloca(size_t size, size_t room)
{
    void *volatile start = alloca(room + 1);
    (void)start;
    leaf(size);
}

FRAME static void through_vla(size_t size, size_t room)
{
    char array[room + 1];
    void *volatile start = array;
    (void)start;
    through_alloca(size, 256 - room % 256);
}

/* GCC finds the caller of such a frame through a saved pointer, not at a fixed distance. */
FRAME static void through_aligned(size_t size, size_t room)
{
    _Alignas(256) char aligned[8];
    void *volatile starts[] = {aligned, alloca(room + 1)};
    (void)starts;
    leaf(size);
}

FRAME static void through_fixed_then_aligned(size_t size, size_t room)
{
    through_aligned(size, room % 32);
}

FRAME static void through_bare_frame(size_t size, size_t room)
{
    (void)room;
    without_unwind_info(size, leaf, NULL);
}

static size_t size_for_handler;

FRAME static void handler(int number)
{
    (void)number;
    leaf(size_for_handler);
}

static void raise_with(size_t size, int flags)
{
    size_for_handler = size;
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handler, .sa_flags = flags}, NULL);
    raise(SIGUSR1);
}

FRAME static void through_signal(size_t size, size_t room)
{
    (void)room;
    raise_with(size, 0);
}

FRAME static void through_signal_stack(size_t size, size_t room)
{
    static char stack[256 << 10];
    EXPECT(!sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack - room}, NULL));
    raise_with(size, SA_ONSTACK);
}

typedef void way(size_t size, size_t room);

/* A caller's size tells it in the report. Their frames differ, so that a slot of one is junk or
 * room in another. */
#define CALLER(name, size, words)                     \
    FRAME static void name(way *through, size_t room) \
    {                                                 \
        volatile size_t own[words];                   \
        own[0] = size;                                \
        through(own[0], room);                        \
    }
CALLER(caller_1, 1, 1)
CALLER(caller_2, 2, 1)
CALLER(caller_3, 3, 5)
CALLER(caller_4, 4, room % 48 + 1)

static way *way_named(const char *name)
{
    static const struct {
        const char *name;
        way *through;
    } ways[] = {
        {"fixed", through_fixed},
        {"alloca", through_alloca},
        {"vla", through_vla},
        {"aligned", through_aligned},
        {"fixed_then_aligned", through_fixed_then_aligned},
        {"bare_frame", through_bare_frame},
        {"signal", through_signal},
        {"signal_stack", through_signal_stack},
    };
    size_t i = 0;
    while (i < LENGTH(ways) && strcmp(ways[i].name, name) != 0)
        i++;
    EXPECT(i < LENGTH(ways));
    return ways[i].through;
}

/* So that every alignment of the stack occurs, wherever it begins. */
FRAME static void shifted(size_t shift, int caller, way *through, size_t room)
{
    static void (*const each[])(way *, size_t) = {caller_1, caller_2, caller_3, caller_4};
    void *volatile start = alloca(shift + 1);
    (void)start;
    each[caller](through, room);
}

/* WAY ROUNDS */
SCENARIO(callers)
{
    unsigned seed = 1;
    start();
    for (int i = 0; i < 4 * number(arguments[1]); i++) {
        size_t shift = 16 * (size_t)(rand_r(&seed) % 16), room = 16 * (size_t)(rand_r(&seed) % 32);
        shifted(shift, i % 4, way_named(arguments[0]), room);
    }
}

/* FUNCTION ROUNDS PLUGIN...: one after the other, each allocating its own number of bytes. */
SCENARIO(reloads)
{
    __typeof__(&plugin_churn) first = NULL;
    start();
    for (int round = number(arguments[1]); round > 0; round--) {
        for (size_t i = 1; arguments[i + 1]; i++) {
            void *plugin = load(arguments[i + 1], RTLD_NOW);
            __typeof__(&plugin_churn) function = dlsym(plugin, arguments[0]);
            first = first ? first : function;
            EXPECT(first == function);
            function(i);
            EXPECT(!dlclose(plugin));
        }
    }
}

SCENARIO(exceptions)
{
    start();
    churn(1);
    EXPECT(((int (*)(void))dlsym(load(arguments[0], RTLD_NOW), "unwind_every_way"))() == 4);
}

/* NAME...: the file that defines each in the global scope, once a stack has been taken. */
SCENARIO(global_scope)
{
    start();
    churn(1);
    for (char **name = arguments; *name; name++) {
        Dl_info info;
        puts(dladdr(dlsym(RTLD_DEFAULT, *name), &info) ? info.dli_fname : "nowhere");
    }
}

/* The libunwind.so.8 on the program's RUNPATH is really the back library of scope.c. */
SCENARIO(own_libunwind)
{
    start();
    churn(1);
    EXPECT(dlsym(load("libunwind.so.8", RTLD_NOW | RTLD_GLOBAL), "back_only"));
    leaf(2);
}

/* FIRST: closes every descriptor from there on, and opens data files under their numbers. */
SCENARIO(reuses_descriptors)
{
    int first = number(arguments[0]), last = first + 8;
    void *unreadable = mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    start();
    without_unwind_info(1, leaf, unreadable);
    for (int fd = first; fd < 64; fd++) {
        EXPECT(fd <= STDERR_FILENO || fcntl(fd, F_GETFD) < 0);
        close(fd);
    }
    for (int fd = first; fd < last; fd++) {
        char name[32];
        snprintf(name, sizeof name, "data%d", fd);
        EXPECT(open(name, O_RDWR | O_CREAT, 0600) == fd && pwrite(fd, "data", 4, 0) == 4);
    }
    without_unwind_info(2, leaf, (char *)unreadable + 8);
    without_unwind_info(3, leaf, NULL);
    for (unsigned path = 0; path < 256; path++) /* enough to make the capture grow */
        descend(path, 8);
    for (int fd = first; fd < last; fd++)
        EXPECT(lseek(fd, 0, SEEK_CUR) == 0);
    allocate(4096);
}

SCENARIO(closes_stderr)
{
    start();
    allocate(4096);
    fclose(stderr);
}

static atomic_int busy;

static void *allocate_from_new_sites(void *first)
{
    start();
    for (unsigned i = 0; i < 200; i++)
        descend(200 * (unsigned)(uintptr_t)first + i, 11);
    busy--;
    return NULL;
}

static void *reload(void *path)
{
    do
        EXPECT(!dlclose(load(path, RTLD_NOW)));
    while (busy);
    return NULL;
}

static int allocate_in_walk(struct dl_phdr_info *module, size_t size, void *path)
{
    (void)module, (void)size;
    descend(++*(unsigned *)path, 12);
    return 1;
}

static void *walk(void *unused)
{
    unsigned path = 0;
    start();
    do {
        dl_iterate_phdr(allocate_in_walk, &path);
        usleep(50);
    } while (busy);
    return unused;
}

/* PLUGIN, whose constructor allocates. The threads also race for the first call. */
SCENARIO(loader_traffic)
{
    pthread_t threads[10];
    busy = 8;
    threads[8] = spawn(reload, arguments[0]);
    threads[9] = spawn(walk, NULL);
    for (uintptr_t i = 0; i < 8; i++)
        threads[i] = spawn(allocate_from_new_sites, (void *)i);
    for (size_t i = 0; i < LENGTH(threads); i++)
        pthread_join(threads[i], NULL);
}

static void *unwind_for_ever(void *unused)
{
    start();
    for (busy++;;)
        through_signal(1, 0); /* such a stack is unwound every time */
    return unused;
}

/* COUNT: each child loads a library, which needs the lock that an unwinding thread takes. */
SCENARIO(forks_while_unwinding)
{
    spawn(unwind_for_ever, NULL);
    while (!busy)
        sched_yield();
    for (int i = number(arguments[0]); i > 0; i--) {
        int status = -1;
        pid_t child = fork();
        if (!child)
            _exit(!dlopen("libm.so.6", RTLD_LAZY));
        EXPECT(waitpid(child, &status, 0) == child && status == 0);
    }
    _exit(0);
}

/* DEPTH COUNT: allocations, launches and frees from a few sites. The second half lies between two
 * calls of getppid, for a tracer. */
SCENARIO(known_site)
{
    CUmodule module;
    CUfunction kernel;
    int count = number(arguments[1]);
    void *parameters[] = {&(CUdeviceptr){0}, &(CUdeviceptr){0}, &(float){0}, &(unsigned){0}};
    start();
    CHECK(cuModuleLoadData(&module, ""));
    CHECK(cuModuleGetFunction(&kernel, module, "scale"));
    for (volatile int i = 0; i < count; i++) {
        if (i == count / 2)
            getppid();
        descend(0, number(arguments[0]));
        for (int caller = 0; caller < 4; caller++) {
            shifted(0, caller, through_vla, 0);
            shifted(0, caller, through_aligned, 0);
        }
        CHECK(cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, NULL, parameters, NULL));
        CHECK(cuCtxSynchronize());
    }
    getppid();
}

/* COUNT: that many stacks of each kind that no earlier one tells, between two calls of getppid. */
SCENARIO(new_stacks)
{
    start();
    for (int i = 0; i < 500; i++) /* until the pool is in its steady state */
        descend(0, 1);
    getppid();
    for (unsigned i = 0; i < (unsigned)number(arguments[0]); i++) {
        descend(i, 50);
        shifted(16 * (size_t)i, 3, through_vla, i);
        shifted(16 * (size_t)i, 0, through_aligned, i);
    }
    getppid();
}

/* COUNT: that many sites, then a leak. */
SCENARIO(many_sites)
{
    start();
    for (int path = 0; path < number(arguments[0]); path++)
        descend((unsigned)path, 12);
    allocate(4096);
    puts("done");
}

int main(int argc, char **argv)
{
    (void)argc;
    return play(argv);
}
