#include "cli/sources.h"

#include "base/complain.h"
#include "base/printable.h"
#include "model/inputs.h"
#include "run/live.h"
#include "run/proc.h"

#include <limits.h>
#include <unistd.h>

/* 0 unless it is one. */
static pid_t pid_in(const char *text)
{
    long long number = text[strspn(text, "0123456789")] ? 0 : strtoll(text, NULL, 10);
    return number <= INT_MAX ? (pid_t)number : 0;
}

static pid_t process_named(const char *operand)
{
    if (starts_with(operand, "/proc/"))
        return pid_in(operand + strlen("/proc/"));
    return access(operand, F_OK) ? pid_in(operand) : 0;
}

static bool load_process(struct model *model, pid_t pid)
{
    char *problem;
    enum live_outcome outcome = live_load(model, pid, &problem);
    if (outcome != LIVE_FOUND) {
        char *text = live_explain(pid, outcome, problem);
        complain("%s%s", text, outcome == LIVE_GONE ? ", and no file has that name" : "");
        free(text);
    } else if (problem) {
        PUSH(model->incomplete_reasons, printable(problem));
    }
    free(problem);
    return outcome == LIVE_FOUND;
}

bool sources_load(struct model *model, char **operands, const char *const *outputs,
                  size_t output_count)
{
    strings files = {0};
    pid_list pids = {0};
    for (; *operands; operands++) {
        pid_t pid = process_named(*operands);
        struct proc_status status;
        if (pid) {
            PUSH(pids, pid);
            continue;
        }
        PUSH(files, *operands);
        if (proc_read_status(pid_in(*operands), &status))
            complain("taking %s as a path; for the process, write /proc/%s", *operands, *operands);
    }
    PUSH(files, NULL);
    bool loaded = inputs_load(model, files.items, outputs, output_count);
    for (size_t i = 0; loaded && i < pids.count; i++)
        loaded = load_process(model, pids.items[i]);
    free(files.items);
    free(pids.items);
    return loaded;
}
