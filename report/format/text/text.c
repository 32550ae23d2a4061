/* The report for people: one screen, with the verdict on its last line. */
#include "format/text/findings.h"
#include "format/text/footprint.h"
#include "format/text/growth.h"
#include "format/text/hunt.h"
#include "format/text/out_of_memory.h"
#include "format/text/peak.h"
#include "format/text/processes.h"
#include "format/text/rankings.h"
#include "format/text/summary.h"
#include "format/text/timings.h"
#include "format/writer.h"
#include "wording/hunt_words.h"
#include "wording/verdict.h"

enum {
    USUAL_UNUSED_RULES = 8
};

static void print_unused_rules(struct typesetter *ts)
{
    size_t count = ts->model->unused_rules.count;
    size_t rows = typeset_limit(ts, count, USUAL_UNUSED_RULES);
    for (size_t i = 0; i < rows; i++)
        typeset_field(ts, "", i ? "" : "Unused rule",
                      TEXT(ts, "leak:%s", ts->model->unused_rules.items[i]));
    if (rows < count)
        typeset_omit(ts, typeset_count(ts, count - rows, "more unused rule"));
}

static void print_caveats(struct typesetter *ts)
{
    const struct model *model = ts->model;
    for (size_t i = 0; i < model->incomplete_reasons.count; i++)
        typeset_field(ts, ts->yellow, "Incomplete", model->incomplete_reasons.items[i]);
    for (size_t i = 0; i < model->notes.count; i++)
        typeset_field(ts, "", "Note", model->notes.items[i]);
    section_hunt_remarks(ts);
    print_unused_rules(ts);
    if (!ts->abridged)
        return;
    /* Not wrapped, so that it can be pasted. */
    if (ts->view->captures)
        fprintf(ts->out, "  To see all   gpushim report --all %s\n", ts->view->captures);
    else
        fputs("  To see all   run again with GPUSHIM_OUTPUT=captures, then: "
              "gpushim report --all captures\n",
              ts->out);
}

static void print_body(struct typesetter *ts)
{
    section_summary(ts);
    section_processes(ts);
    if (ts->view->by) {
        section_groups(ts);
    } else {
        section_sites(ts);
        section_peak(ts);
    }
    section_takers(ts);
    section_churn(ts);
    section_growth(ts);
    section_kernels(ts);
    section_timings(ts);
    /* Under `gpushim check` a process prints no out-of-memory report of its own, so show it if the
     * command failed. */
    if (ts->view->all || (ts->view->checking && ts->view->gate->command_status))
        section_out_of_memory(ts);
    section_exemptions(ts);
    section_unproven(ts);
    section_unchecked(ts);
    section_bad_frees(ts);
    section_leaks(ts);
    section_bugs(ts);
    fputc('\n', ts->out);
}

static void write_text(FILE *out, const struct model *model, const struct view *view)
{
    struct typesetter ts;
    typeset_open(&ts, out, model, view);
    if (model->processes.count)
        print_body(&ts);
    print_caveats(&ts);
    const char *colour, *verdict = verdict_line(&ts, &colour);
    fprintf(out, "%sgpushim: %s%s\n", colour, verdict, ts.plain);
    typeset_close(&ts);
}

const struct format format_text = {"text", ".txt", write_text};
