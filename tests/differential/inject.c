/* Fails each driver call of one workload in turn, the library's own among them. No block may be
 * lost, handed out twice, or handed out dirty or early. Simulated driver only. */
#include "kit.h"

#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    LIVE = 3,
    NOT_REACHED = 3, /* an exit status */
};

/* A failed call has had no effect, so the program makes it again. */
#define RETRIED(call)                 \
    do {                              \
        if ((call) != CUDA_SUCCESS) { \
            EXPECT(sim.failed_call);  \
            OK(call);                 \
        }                             \
    } while (0)

static void expect_word(CUdeviceptr address, uint32_t expected)
{
    uint32_t word;
    RETRIED(cuMemcpyDtoH(&word, address, sizeof word));
    EXPECT_EQUAL(word, expected);
}

static void churn(size_t size)
{
    CUdeviceptr blocks[LIVE];
    for (uint32_t i = 0; i < LIVE; i++) {
        RETRIED(cuMemAlloc(&blocks[i], size));
        if (size > MIB)
            expect_word(blocks[i], 0);
        RETRIED(mix(stream_a, blocks[i], 0, 4, i + 1, 0));
    }
    RETRIED(cuMemFree(blocks[0]));
    for (uint32_t i = 1; i < LIVE; i++)
        expect_word(blocks[i], i + 1);
    for (uint32_t i = 1; i < LIVE; i++) {
        RETRIED(mix(stream_b, blocks[i], 0, 4, 9, 0));
        RETRIED(cuMemFree(blocks[i]));
        RETRIED(cuStreamQuery(stream_b));
    }
}

static void workload(int rounds)
{
    for (int round = 0; round < rounds; round++) {
        void *pinned = NULL;
        if (round >= 2)
            RETRIED(cuMemAllocHost(&pinned, 2 * MIB));
        churn(4 * KIB);
        churn((size_t)(2 + 2 * round) * MIB);
        if (pinned) {
            EXPECT_EQUAL(*(char *)pinned, 0);
            *(char *)pinned = 1;
            RETRIED(cuMemFreeHost(pinned));
        }
    }
    CUdeviceptr all;
    RETRIED(cuMemAllocAsync(&all, 1024 * MIB, stream_a));
    RETRIED(cuMemFree(all));
}

struct trial {
    CUresult code;
    int earlier_frees, rounds;
};

static int run_failing(long number, struct trial trial)
{
    kit_start();
    for (int i = 0; i < trial.earlier_frees; i++)
        OK(cuMemFree(allocate(2 * MIB)));
    sim.failure = trial.code;
    sim.calls_to_failure = number;
    workload(trial.rounds);
    sim.calls_to_failure = 0;
    if (!sim.failed_call)
        return NOT_REACHED;
    puts(sim.failed_call);

    /* This empties the cache, and fits only if no block was lost. */
    CUdeviceptr all;
    OK(cuMemFree(allocate(4 * KIB)));
    OK(cuMemAllocAsync(&all, 1024 * MIB, stream_a));
    EXPECT_EQUAL(cuMemAllocHost(&(void *){0}, MIB * MIB), CUDA_ERROR_OUT_OF_MEMORY);
    EXPECT_EQUAL(sim.allocations, 1);
    return 0;
}

static int in_child(long number, struct trial trial, char name[64])
{
    int channel[2], status;
    EXPECT(pipe(channel) == 0);
    pid_t child = fork();
    if (!child) {
        dup2(channel[1], STDOUT_FILENO);
        alarm(20);
        exit(run_failing(number, trial));
    }
    close(channel[1]);
    EXPECT(waitpid(child, &status, 0) == child);
    memset(name, 0, 64);
    EXPECT(read(channel[0], name, 63) >= 0);
    close(channel[0]);
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128;
}

int main(void)
{
    static const char *const own_calls[] = {
        "cuCtxGetId\n",
        "cuStreamCreate\n",
        "cuStreamQuery\n",
        "cuStreamSynchronize\n",
        "cuCtxSynchronize\n",
        "cuMemFreeAsync\n",
        "cuEventCreate\n",
        "cuCtxRecordEvent\n",
        "cuMemsetD32Async\n",
        "cuMemGetInfo_v2\n",
        "cuMemFree_v2\n",
        "cuMemAlloc_v2\n",
        "cuFuncGetName\n",
        "cuThreadExchangeStreamCaptureMode\n",
#if HAS_CLEAR_KERNEL
        "cuEventQuery\n",
        "cuModuleLoadData\n",
        "cuModuleGetFunction\n",
#endif
    };
    /* In the last, the library loads its clearing kernel on the way. */
    static const struct trial trials[] = {{CUDA_ERROR_UNKNOWN, 0, 4},
                                          {CUDA_ERROR_OUT_OF_MEMORY, 0, 4},
                                          {CUDA_ERROR_OUT_OF_MEMORY, 30, 1}};
    bool hit[LENGTH(own_calls)] = {false};
    int failures = 0;
    EXPECT(is_simulated() && is_shimmed());
    /* Some calls depend on the clock, so the numbers shift and a pass can skip a rare call. */
    for (size_t pass = 0; pass < LENGTH(trials) || (pass < 10 && memchr(hit, false, sizeof hit));
         pass++) {
        size_t i = pass < LENGTH(trials) ? pass : LENGTH(trials) - 1;
        char name[64];
        int status;
        for (long number = 1; (status = in_child(number, trials[i], name)) != NOT_REACHED;
             number++) {
            if (status)
                fprintf(stderr, "with call %ld failing with %d: %s\n", number, trials[i].code,
                        name);
            failures += status != 0;
            for (size_t j = 0; j < LENGTH(own_calls); j++)
                hit[j] |= !strcmp(own_calls[j], name);
            EXPECT(failures < 20);
        }
    }
    for (size_t j = 0; j < LENGTH(own_calls); j++) {
        if (!hit[j])
            fprintf(stderr, "never reached: %s", own_calls[j]);
        failures += !hit[j];
    }
    return failures != 0;
}
