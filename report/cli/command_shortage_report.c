/* What the library runs when an allocation first finds no memory; see capture_format.h. */
#include "cli/command.h"
#include "format/text/sections.h"

#include <errno.h>
#include <signal.h>
#include <unistd.h>

static void write_shortage(FILE *out, const struct model *model, const struct view *view)
{
    struct page page;
    page_open(&page, out, model, view);
    section_title(&page);
    section_shortages(&page);
    fputc('\n', out);
    /* Memory that bypassed the library would pass for another process's. */
    if (model->processes.items[0].gaps)
        page_field(&page, page.yellow, "Incomplete",
                   "not all was recorded, so the program may hold more than is listed");
    for (size_t i = 0; i < model->notes.count; i++)
        page_field(&page, "", "Note", model->notes.items[i]);
    fprintf(out, "%sgpushim: the program gets its error code; later failures are only counted%s\n",
            page.bold, page.plain);
    page_close(&page);
}

static int report(const struct capture *capture)
{
    static const struct format format = {.write = write_shortage};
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

static int run(int argc, char **argv)
{
    (void)argc, (void)argv;
    struct capture capture;
    char *problem = capture_read(&capture, STDIN_FILENO);
    if (!problem && !capture.shortage)
        problem = copy("the capture has no allocation that ran out of memory");
    int status = problem ? complain("standard input: %s", problem) : report(&capture);
    free(problem);
    capture_free(&capture);
    return status;
}

const struct command command_shortage_report = {CAPTURE_SHORTAGE_COMMAND, NULL, run};
