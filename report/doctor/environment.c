#include "doctor/checks.h"

#include "doctor/binary.h"
#include "model/suppressions.h"
#include "shared/options.h"

#include <dlfcn.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void check_options(struct checklist *checklist)
{
    unsigned before = checklist->counts[GRADE_PROBLEM];
    struct options options;
    options_init(&options);
    for (char **entry = environ; *entry; entry++) {
        char problem[384];
        if (!options_apply(&options, *entry, problem, sizeof problem))
            checklist_add(checklist, GRADE_PROBLEM, "Options", "%s", problem);
    }
    struct suppressions rules;
    suppressions_load(&rules, options.suppressions);
    for (size_t i = 0; i < rules.problems.count; i++)
        checklist_add(checklist, GRADE_PROBLEM, "Options", "%s", rules.problems.items[i]);
    suppressions_free(&rules);

    if (checklist->counts[GRADE_PROBLEM] == before)
        checklist_add(checklist, GRADE_OK, "Options", "no " OPTION_PREFIX " variable is wrong");
    else
        checklist_advise("'gpushim run --help' lists the variables and their values");
}

/* The same libraries were preloaded into this process, so the loader knows where each one is. */
static void check_preload(struct checklist *checklist, const char *name, const char *source)
{
    static const char *const hooks[] = {"^cuMemAlloc", "^cuMemFree", "^cuGetProcAddress",
                                        "^cudaMalloc", "^dlsym$",    NULL};
    void *handle = dlopen(name, RTLD_LAZY | RTLD_NOLOAD);
    struct link_map *map;
    if (!handle || dlinfo(handle, RTLD_DI_LINKMAP, &map)) {
        checklist_add(checklist, GRADE_WARNING, "Preloads", "%s, in %s, does not load", name,
                      source);
        checklist_advise("correct that entry, or remove it");
        return;
    }
    struct binary binary;
    binary_read(&binary, map->l_name);
    const char *hook = binary_find(&binary.exports, hooks);
    if (!strcmp(base_name(name), "libgpushim.so")) {
        checklist_add(checklist, GRADE_OK, "Preloads", "%s is in %s already", name, source);
    } else if (hook && !starts_with(base_name(name), "libcuda.so")) {
        checklist_add(checklist, GRADE_WARNING, "Preloads",
                      "%s, in %s, hooks %s too, so either may hide calls from the other", name,
                      source, hook);
        checklist_advise("if the counts look too low, run without it");
    } else {
        checklist_add(checklist, GRADE_OK, "Preloads",
                      "%s, in %s, does not hook CUDA's allocation calls", name, source);
    }
    binary_free(&binary);
    dlclose(handle);
}

/* Returns how many the list names. */
static unsigned check_preload_list(struct checklist *checklist, const char *text,
                                   const char *source)
{
    unsigned count = 0;
    char *list = copy(text ? text : ""), *rest = list;
    for (const char *name; (name = strsep(&rest, " :\t\n"));) {
        if (*name) {
            check_preload(checklist, name, source);
            count++;
        }
    }
    free(list);
    return count;
}

static unsigned check_system_preloads(struct checklist *checklist)
{
    static const char path[] = "/etc/ld.so.preload";
    FILE *file = fopen(path, "re");
    if (!file)
        return 0;
    unsigned count = 0;
    char *line = NULL;
    for (size_t size = 0; getline(&line, &size, file) > 0;) {
        line[strcspn(line, "#")] = '\0';
        count += check_preload_list(checklist, line, path);
    }
    free(line);
    fclose(file);
    return count;
}

void check_environment(struct checklist *checklist)
{
    static const char *const injectors[] = {"LD_AUDIT", "CUDA_INJECTION64_PATH"};
    check_options(checklist);
    unsigned count = check_preload_list(checklist, getenv("LD_PRELOAD"), "LD_PRELOAD");
    count += check_system_preloads(checklist);
    for (size_t i = 0; i < LENGTH(injectors); i++) {
        const char *value = getenv(injectors[i]);
        if (!value || !*value)
            continue;
        checklist_add(checklist, GRADE_WARNING, "Preloads",
                      "%s injects %s, which may not see the calls that the pool serves",
                      injectors[i], value);
        checklist_advise("if it has to see them all, set GPUSHIM_POOL=off");
        count++;
    }
    if (!count)
        checklist_add(checklist, GRADE_OK, "Preloads", "there are no others");
}
