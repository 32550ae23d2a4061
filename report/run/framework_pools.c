#include "run/framework_pools.h"

#include "base/complain.h"
#include "base/output.h"
#include "base/util.h"
#include "shared/capture_format.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static const char *const switches[][2] = {
    {"PYTORCH_NO_CUDA_MEMORY_CACHING", "1"}, {"XLA_PYTHON_CLIENT_ALLOCATOR", "platform"},
    {"TF_GPU_ALLOCATOR", "cuda_malloc"},     {"NUMBA_CUDA_MAX_PENDING_DEALLOCS_COUNT", "0"},
    {CAPTURE_POOLS_OFF_VARIABLE, "1"},
};

static const unsigned char sitecustomize[] = {
#include "sitecustomize.inc"
};
static const unsigned char gpushim_frameworks[] = {
#include "gpushim_frameworks.inc"
};
static const unsigned char gpushim_pytest[] = {
#include "gpushim_pytest.inc"
};
static const unsigned char gpushim_holders[] = {
#include "gpushim_holders.inc"
};

static bool write_module(const char *directory, const char *name, const void *text, size_t size)
{
    char *file = compose("%s/%s.py", directory, name);
    struct output output;
    fwrite(text, 1, size, output_replace(&output, file));
    bool written = output_close(&output);
    free(file);
    return written;
}
#define WRITE_MODULE(directory, name) write_module(directory, #name, name, sizeof(name))

bool framework_pools_prepare(const char *directory, bool turn_off)
{
    /* The program can run without it. The report then says that CuPy's pool hides its arrays. */
    if (!directory || strchr(directory, ':')) {
        if (turn_off)
            complain("--no-framework-pools needs a writable TMPDIR without a colon in its path");
        return !turn_off;
    }
    for (size_t i = 0; turn_off && i < LENGTH(switches); i++)
        setenv(switches[i][0], switches[i][1], true);

    char *modules = compose("%s/python", directory);
    setenv(CAPTURE_PYTHON_VARIABLE, modules, true);
    mkdir(modules, 0777);
    bool written = WRITE_MODULE(modules, sitecustomize) &&
                   WRITE_MODULE(modules, gpushim_frameworks) &&
                   WRITE_MODULE(modules, gpushim_pytest) && WRITE_MODULE(modules, gpushim_holders);
    free(modules);
    return written || !turn_off;
}
