/* Runs the probe without the library and then with it, to tell which of the two causes a failure.
 */
#include "doctor/checks.h"

#include "doctor/trial.h"
#include "run/preload.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define RELEASE(version) (version) / 1000, (version) % 1000 / 10

enum {
    OLDEST_DRIVER = 11040,
    FIRST_DRIVER_FOR_FAST = 12050,
};

static const char *advice_for(const struct trial *bare)
{
    static const struct {
        int code;
        const char *advice;
    } known[] = {
        {2, "free some memory on device 0, or pick another with CUDA_VISIBLE_DEVICES"},
        {34, "this is the toolkit's stub, for linking only: take its directory out of "
             "LD_LIBRARY_PATH"},
        {46, "device 0 is in exclusive use, or its compute mode forbids use: pick another with "
             "CUDA_VISIBLE_DEVICES"},
        {100, "check CUDA_VISIBLE_DEVICES, and that this job or container was given a GPU"},
        {802, "start nvidia-fabricmanager"},
        {803, "the kernel module and libcuda.so.1 are of different releases: reboot after an "
              "upgrade, or take the other libcuda.so.1 out of LD_LIBRARY_PATH"},
        {804, "this GPU cannot use the forward-compatible libcuda.so.1: take its directory out of "
              "LD_LIBRARY_PATH"},
    };
    if (bare->timed_out)
        return "see whether nvidia-smi answers; if it is only slow, raise --timeout";
    if (!*bare->probe.driver && *bare->probe.failure)
        return "install NVIDIA's driver, or add the directory of libcuda.so.1 to LD_LIBRARY_PATH. "
               "A container needs to be given the GPU (docker run --gpus all). 'gpushim report' "
               "needs no driver";
    for (size_t i = 0; i < LENGTH(known); i++) {
        if (known[i].code == bare->probe.code)
            return known[i].advice;
    }
    return "this happened without gpushim, so fix the driver first: see what nvidia-smi says";
}

/* Returns whether the driver works. */
static bool check_driver(struct checklist *checklist, const struct trial *bare)
{
    const struct probe *probe = &bare->probe;
    if (probe->version > 0 && probe->version < OLDEST_DRIVER) {
        checklist_add(checklist, GRADE_PROBLEM, "Driver", "CUDA %d.%d is older than %d.%d (%s)",
                      RELEASE(probe->version), RELEASE(OLDEST_DRIVER), probe->driver);
        checklist_advise("update the driver, to release 555 or later if you want --fast");
    } else if (bare->failure) {
        checklist_add(checklist, GRADE_PROBLEM, "Driver", "%s%s%s%s", bare->failure,
                      *probe->driver ? " (" : "", probe->driver, *probe->driver ? ")" : "");
        checklist_advise("%s", advice_for(bare));
    } else {
        checklist_add(checklist, GRADE_OK, "Driver", "CUDA %d.%d (%s)", RELEASE(probe->version),
                      probe->driver);
        return true;
    }
    return false;
}

static void check_devices(struct checklist *checklist, const struct probe *probe)
{
    for (int i = 0; i < probe->device_count; i++) {
        const struct probe_device *device = &probe->devices[i];
        checklist_add(checklist, GRADE_OK, "Device", "%d is %s, with %zu MiB", i, device->name,
                      device->bytes >> 20);
    }

    if (probe->has_context_events && probe->version >= FIRST_DRIVER_FOR_FAST) {
        checklist_add(checklist, GRADE_OK, "Fast mode",
                      "with --fast, frees need not wait for the GPU");
    } else {
        checklist_add(
            checklist, GRADE_WARNING, "Fast mode",
            "the driver lacks cuCtxRecordEvent, so frees wait for the GPU even with --fast");
        checklist_advise("update to a driver of CUDA %d.%d or later (release 555)",
                         RELEASE(FIRST_DRIVER_FOR_FAST));
    }
}

static void check_unwinder(struct checklist *checklist, const struct trial *trial)
{
    uint32_t notes = trial->no_capture ? 0 : trial->capture.header->notes;
    if (notes & CAPTURE_NOTE_STACKS_OFF) {
        checklist_add(checklist, GRADE_WARNING, "Unwinder",
                      "it is off, so no leak will have a file and a line");
        checklist_advise("unset GPUSHIM_STACK_DEPTH");
    } else if (*trial->probe.no_unwinder || notes & CAPTURE_NOTE_NO_LIBUNWIND) {
        checklist_add(checklist, GRADE_WARNING, "Unwinder",
                      "stacks will come from glibc's much slower backtrace: %s",
                      *trial->probe.no_unwinder ? trial->probe.no_unwinder
                                                : "the library cannot use libgpushim-unwind.so");
        checklist_advise("keep the libgpushim-unwind.so of the same build beside libgpushim.so");
    } else {
        checklist_add(checklist, GRADE_OK, "Unwinder", "the private libunwind loads");
    }
}

static void check_record(struct checklist *checklist, const struct capture *capture)
{
    const struct capture_header *header = capture->header;
    uint64_t allocations = 0, live = 0;
    for (size_t i = 0; i < capture->sites.count; i++) {
        allocations += capture->sites.items[i]->allocations;
        live += capture->sites.items[i]->live_blocks;
    }
    if (allocations != PROBE_ALLOCATIONS || live || header->gaps) {
        checklist_add(checklist, GRADE_PROBLEM, "Trial run",
                      "the library did not record every allocation and free");
        checklist_advise("try without other preloads");
    } else if (*header->pool_reason) {
        checklist_add(checklist, GRADE_OK, "Trial run",
                      "allocations were recorded; the pool is off because %s", header->pool_reason);
    } else if (!header->totals.cache_hits) {
        checklist_add(checklist, GRADE_WARNING, "Trial run",
                      "allocations were recorded, but a freed block was not reused");
        checklist_advise("check GPUSHIM_CACHE_LIMIT, and that device 0 is not nearly full");
    } else {
        checklist_add(checklist, GRADE_OK, "Trial run",
                      "allocations were recorded, and a block was reused");
    }
}

static void check_library(struct checklist *checklist, const struct trial *trial, const char *path)
{
    if (!trial->probe.library_loaded) {
        checklist_add(checklist, GRADE_PROBLEM, "Library", "%s", trial->failure);
        checklist_advise("build %s on this system, or on one with an older glibc", path);
        return;
    }
    checklist_add(checklist, GRADE_OK, "Library", "%s", path);
    check_unwinder(checklist, trial);
    if (trial->failure) {
        checklist_add(checklist, GRADE_PROBLEM, "Trial run", "under the library only, %s",
                      trial->failure);
        checklist_advise(
            "try without other preloads, then with GPUSHIM_POOL=off, and report it as a "
            "bug in gpushim");
    } else if (trial->probe.skip_driver) {
        return;
    } else if (trial->no_capture) {
        checklist_add(checklist, GRADE_PROBLEM, "Trial run",
                      "the library's capture cannot be read: %s", trial->no_capture);
        checklist_advise("try without other preloads, and with a tool and a library of one build");
    } else {
        check_record(checklist, &trial->capture);
    }
}

/* Sets LD_PRELOAD to the list without its last entry, which is our library. Returns that entry. */
static const char *preload_others_only(char *list)
{
    char *colon = strrchr(list, ':');
    char *others = must(strndup(list, colon ? colon - list : 0));
    setenv("LD_PRELOAD", others, true);
    free(others);
    return colon ? colon + 1 : list;
}

void check_machine(struct checklist *checklist, unsigned seconds)
{
    char *preloads = preload_library() ? getenv("LD_PRELOAD") : NULL;
    preloads = preloads ? copy(preloads) : NULL;
    const char *library = preloads ? preload_others_only(preloads) : NULL;

    struct trial bare = {0};
    trial_run(&bare, seconds);
    bool usable = check_driver(checklist, &bare);
    if (usable)
        check_devices(checklist, &bare.probe);

    if (library) {
        struct trial preloaded = {.probe.skip_driver = !usable};
        snprintf(preloaded.probe.library, sizeof preloaded.probe.library, "%s", library);
        setenv("LD_PRELOAD", preloads, true);
        trial_run(&preloaded, seconds);
        check_library(checklist, &preloaded, library);
        trial_free(&preloaded);
    } else {
        checklist_add(checklist, GRADE_PROBLEM, "Library", "libgpushim.so was not found");
        checklist_advise(
            "install gpushim again, and move its bin and lib directories only together");
    }
    trial_free(&bare);
    free(preloads);
}
