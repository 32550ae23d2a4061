#include "driver/driver.h"

#include "base/elf_image.h"
#include "base/hints.h"
#include "base/loader.h"
#include "base/state.h"

#include <dlfcn.h>
#include <string.h>

const char *const driver_names[ROWS] = {
#define ROW(identifier, name, ...) [identifier] = (name),
#include "driver/hooks.def"

#include "driver/passthrough.def"
#undef ROW
};

void *_Atomic driver_next[ROWS];
__attribute__((used)) const void *_Atomic driver_context_shortcut;

/* Threads may bind at the same time and store the same values. A lock would deadlock against one
 * that calls from a constructor, where it holds the loader's. */
static void *_Atomic own[ROWS];
static void *_Atomic library;
static _Atomic uintptr_t start, end;
static atomic_bool has_unknown_api;

enum row driver_row_named(const char *name)
{
    for (enum row row = 0; row < ROWS; row++) {
        if (driver_names[row][2] == name[2] && !strcmp(driver_names[row], name))
            return row;
    }
    return NO_ROW;
}

static bool has_any(const char *name, const char *const *words)
{
    while (*words && !strstr(name, *words))
        words++;
    return *words != NULL;
}

/* A free's wait covers whatever work the call submits. But it may open a stream capture, which the
 * wait would destroy, or free, share or measure a block, or end its context. If it makes
 * or releases something, the record is incomplete. */
unsigned driver_guess_flags(const char *name)
{
    static const char *const unsafe[] = {"Capture", "Recapture", "Ctx",     "Ipc",
                                         "Pointer", "Free",      "Address", NULL};
    static const char *const counted[] = {"MemAlloc", "LaunchKernel", "GraphLaunch",
                                          "GetProcAddress", NULL};
    static const char *const releases[] = {"Free",       "Destroy", "Release", "Unload",
                                           "Unregister", "Close",   "Unmap",   "Deregister",
                                           "Dealloc",    "Delete",  "Detach",  NULL};
    static const char *const makes[] = {"Create", "Alloc",  "Load",     "Instantiate", "Clone",
                                        "Open",   "Import", "Register", "Reserve",     NULL};
    static const char *const tracked[] = {"Mem",   "Array",  "Stream",   "Event",
                                          "Graph", "Module", "Library",  "Tex",
                                          "Surf",  "Ctx",    "External", NULL};
    bool is_query = strstr(name, "Get");
    bool changes = has_any(name, releases) || (has_any(name, makes) && has_any(name, tracked));
    return (has_any(name, unsafe) ? STOPS_POOL : 0) | (is_query ? 0 : SUBMITS) |
           (has_any(name, counted) || (changes && !is_query) ? UNRECORDED : 0);
}

static void bind_row(enum row row, void *handle)
{
    void *address = loader_dlsym(handle, driver_names[row]);
    void *next = address && row < HOOKED_ROWS ? loader_dlsym(RTLD_NEXT, driver_names[row]) : NULL;
    own[row] = address;
    driver_next[row] = next ? next : address;
}

/* Fills `own` from the symbol table, where a missing name costs no failed lookup. */
static void read_exports(const struct dl_phdr_info *module, void *handle)
{
    struct elf_symbols table = elf_symbols(module);
    for (size_t i = 0; i < table.count; i++) {
        const char *name = table.names + table.symbols[i].st_name;
        if (table.symbols[i].st_shndx == SHN_UNDEF || !driver_is_entry_name(name))
            continue;
        enum row row = driver_row_named(name);
        if (row != NO_ROW)
            bind_row(row, handle);
        else if (driver_guess_flags(name))
            has_unknown_api = true;
    }
    /* One that wraps only some calls leaves the rest to a library that it links. */
    if (!elf_export(module, "cuCtxGetCurrent") || !elf_export(module, "cuDriverGetVersion")) {
        for (enum row row = 0; row < ROWS; row++)
            bind_row(row, handle);
    }
}

static void note_extent(const struct dl_phdr_info *module)
{
    uintptr_t size = 0;
    for (int i = 0; i < module->dlpi_phnum; i++) {
        if (module->dlpi_phdr[i].p_type == PT_LOAD)
            size = module->dlpi_phdr[i].p_vaddr + module->dlpi_phdr[i].p_memsz;
    }
    start = module->dlpi_addr;
    end = module->dlpi_addr + size;
}

/* Asked for the driver, Nsight Compute's dlopen returns the library that defines an entry point.
 * It means its own but gets ours, which lacks most entry points. */
static void *open_driver(void)
{
    void *handle = loader_dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
    if (!loader_is_ours(handle))
        return handle;
    Dl_info meant;
    return dladdr(loader_dlsym(RTLD_NEXT, "cuInit"), &meant)
               ? loader_dlopen(meant.dli_fname, RTLD_LAZY | RTLD_NOLOAD)
               : NULL;
}

bool driver_bind(void)
{
    if (atomic_load_explicit(&library, memory_order_acquire))
        return true;
    /* Another preload's dlopen may look up an entry point, and so lead back here. */
    static THREAD_LOCAL bool opening;
    if (opening)
        return false;
    opening = true;
    void *handle = open_driver(); /* never closed, so the addresses stay valid */
    opening = false;
    struct link_map *map;
    struct dl_phdr_info module;
    bool found = handle && dlinfo(handle, RTLD_DI_LINKMAP, &map) == 0 &&
                 loader_find((uintptr_t)map->l_ld, &module);
    if (found) {
        note_extent(&module);
        read_exports(&module, handle);
        library = handle;
    }
    dlerror();
    return found;
}

void *driver_meant_by(void *handle)
{
    return loader_is_ours(handle) && driver_bind() ? library : NULL;
}

void *driver_own(enum row row)
{
    return own[row];
}

void *driver_export(const char *name)
{
    void *address = loader_dlsym(library, name);
    if (!address)
        dlerror();
    return driver_contains(address) ? address : NULL;
}

bool driver_contains(const void *address)
{
    return (uintptr_t)address >= start && (uintptr_t)address < end;
}

bool driver_is_part(const char *path)
{
    return strstr(path, "/libcuda.so") || strstr(path, "/libnvidia-") ||
           strstr(path, "/libcupti") || strstr(path, "/libnvperf");
}

bool driver_has_unknown_api(void)
{
    return has_unknown_api;
}

enum row driver_row_at(const void *address, const char *name)
{
    enum row found = NO_ROW;
    for (enum row row = 0; row < ROWS; row++) {
        if (own[row] != address && driver_next[row] != address)
            continue;
        found = row;
        if (!strncmp(driver_names[row], name, strlen(name)))
            break;
    }
    return found;
}

bool driver_is_fault(CUresult result)
{
    switch (result) {
    case CUDA_ERROR_ECC_UNCORRECTABLE:
    case CUDA_ERROR_NVLINK_UNCORRECTABLE:
    case CUDA_ERROR_CONTAINED:
    case CUDA_ERROR_ILLEGAL_ADDRESS:
    case CUDA_ERROR_LAUNCH_TIMEOUT:
    case CUDA_ERROR_ASSERT:
    case CUDA_ERROR_HARDWARE_STACK_ERROR:
    case CUDA_ERROR_ILLEGAL_INSTRUCTION:
    case CUDA_ERROR_MISALIGNED_ADDRESS:
    case CUDA_ERROR_INVALID_ADDRESS_SPACE:
    case CUDA_ERROR_INVALID_PC:
    case CUDA_ERROR_LAUNCH_FAILED:
    case CUDA_ERROR_TENSOR_MEMORY_LEAK:
    case CUDA_ERROR_MPS_CLIENT_TERMINATED:
    case CUDA_ERROR_EXTERNAL_DEVICE:
        return true;
    default:
        return false;
    }
}

void driver_pointer_attribute(void *value, CUpointer_attribute attribute, uint64_t address)
{
    /* The plural form does not fail on an unknown pointer, which tools would report as an error. */
    if (!state_exiting())
        DRIVER(cuPointerGetAttributes)(1, &attribute, &value, address);
}

uint64_t driver_allocation_base(uint64_t address)
{
    uint64_t base = 0;
    driver_pointer_attribute(&base, CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, address);
    return base;
}

void driver_allow_context_shortcut(bool allowed)
{
    /* Never to a later preload, which may call the stub back. */
    const void *target = own[ROW_cuCtxGetCurrent];
    driver_context_shortcut = allowed && target == driver_next[ROW_cuCtxGetCurrent] ? target : NULL;
}
