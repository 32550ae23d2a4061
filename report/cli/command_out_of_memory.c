/* What the library runs when an allocation first finds no memory; see capture_format.h. */
#include "base/complain.h"
#include "cli/command.h"
#include "format/format.h"
#include "format/text/out_of_memory.h"
#include "format/text/summary.h"
#include "model/finish.h"
#include "model/merge.h"

#include <errno.h>
#include <signal.h>
#include <unistd.h>

static void write_text(FILE *out, const struct model *model, const struct view *view)
{
    struct typesetter ts;
    typeset_open(&ts, out, model, view);
    section_title(&ts);
    section_out_of_memory(&ts);
    fputc('\n', out);
    /* Memory that bypassed the library would be mistaken for another process's. */
    if (model->processes.items[0].gaps)
        typeset_field(&ts, ts.yellow, "Incomplete",
                      "not all was recorded, so the program may hold more than is listed");
    for (size_t i = 0; i < model->notes.count; i++)
        typeset_field(&ts, "", "Note", model->notes.items[i]);
    fprintf(out, "%sgpushim: the program gets its error code; later failures are only counted%s\n",
            ts.bold, ts.plain);
    typeset_close(&ts);
}

static int report(const struct capture *capture)
{
    static const struct format format = {.write = write_text};
    struct model model = {0};
    model_add(&model, capture);
    model_finish(&model, &(struct suppressions){0});
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    bool written = format_write(&format, STDOUT_FILENO, &model, (struct view){0}) ||
                   errno == EPIPE || format_write(&format, STDERR_FILENO, &model, (struct view){0});
    model_free(&model);
    return written ? 0 : STATUS_REFUSED;
}

int command_out_of_memory(const struct arguments *arguments)
{
    (void)arguments;
    struct capture capture;
    char *problem = capture_read(&capture, STDIN_FILENO);
    if (!problem && !capture.out_of_memory)
        problem = copy("the capture has no allocation that ran out of memory");
    int status = problem ? complain("standard input: %s", problem) : report(&capture);
    free(problem);
    capture_free(&capture);
    return status;
}
