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

static void check_options(struct chart *chart)
{
    unsigned before = chart->counts[GRADE_PROBLEM];
    struct options options;
    options_init(&options);
    for (char **entry = environ; *entry; entry++) {
        char problem[256];
        if (!options_apply(&options, *entry, problem, sizeof problem))
            chart_add(chart, GRADE_PROBLEM, "Options", "%s", problem);
    }
    struct suppressions rules;
    suppressions_load(&rules, options.suppressions);
    for (size_t i = 0; i < rules.problems.count; i++)
        chart_add(chart, GRADE_PROBLEM, "Options", "%s", rules.problems.items[i]);
    suppressions_free(&rules);

    if (chart->counts[GRADE_PROBLEM] == before)
        chart_add(chart, GRADE_OK, "Options", "no " OPTION_PREFIX " variable is wrong");
    else
        chart_advise("'gpushim run --help' lists the variables and their values");
}

/* Whatever is preloaded into programs is in this one too, so the loader has found it already. */
static void check_preload(struct chart *chart, const char *name, const char *source)
{
    static const char *const rivals[] = {"^cuMemAlloc", "^cuMemFree", "^cuGetProcAddress",
                                         "^cudaMalloc", "^dlsym$",    NULL};
    void *handle = dlopen(name, RTLD_LAZY | RTLD_NOLOAD);
    struct link_map *map;
    if (!handle || dlinfo(handle, RTLD_DI_LINKMAP, &map)) {
        chart_add(chart, GRADE_WARNING, "Preloads", "%s, in %s, does not load", name, source);
        chart_advise("mend that entry, or remove it");
        return;
    }
    struct binary binary;
    binary_read(&binary, map->l_name);
    const char *rival = binary_find(&binary.exports, rivals);
    if (!strcmp(base_name(name), "libgpushim.so")) {
        chart_add(chart, GRADE_OK, "Preloads", "%s is in %s already", name, source);
    } else if (rival && !starts_with(base_name(name), "libcuda.so")) {
        chart_add(chart, GRADE_WARNING, "Preloads",
                  "%s, in %s, hooks %s too, so either may hide calls from the other", name, source,
                  rival);
        chart_advise("if the counts look too low, run without it");
    } else {
        chart_add(chart, GRADE_OK, "Preloads", "%s, in %s, is no rival for CUDA's calls", name,
                  source);
    }
    binary_free(&binary);
    dlclose(handle);
}

/* Returns how many the list names. */
static unsigned check_preload_list(struct chart *chart, const char *text, const char *source)
{
    unsigned count = 0;
    char *list = copy(text ? text : ""), *rest = list;
    for (const char *name; (name = strsep(&rest, " :\t\n"));) {
        if (*name) {
            check_preload(chart, name, source);
            count++;
        }
    }
    free(list);
    return count;
}

static unsigned check_system_preloads(struct chart *chart)
{
    static const char path[] = "/etc/ld.so.preload";
    FILE *file = fopen(path, "re");
    if (!file)
        return 0;
    unsigned count = 0;
    char *line = NULL;
    for (size_t size = 0; getline(&line, &size, file) > 0;) {
        line[strcspn(line, "#")] = '\0';
        count += check_preload_list(chart, line, path);
    }
    free(line);
    fclose(file);
    return count;
}

void check_environment(struct chart *chart)
{
    static const char *const injectors[] = {"LD_AUDIT", "CUDA_INJECTION64_PATH"};
    check_options(chart);
    unsigned count = check_preload_list(chart, getenv("LD_PRELOAD"), "LD_PRELOAD");
    count += check_system_preloads(chart);
    for (size_t i = 0; i < LENGTH(injectors); i++) {
        const char *value = getenv(injectors[i]);
        if (!value || !*value)
            continue;
        chart_add(chart, GRADE_WARNING, "Preloads",
                  "%s injects %s, which may not see the calls that the pool serves", injectors[i],
                  value);
        chart_advise("if it has to see them all, set GPUSHIM_POOL=off");
        count++;
    }
    if (!count)
        chart_add(chart, GRADE_OK, "Preloads", "there are no others");
}
