/* The report for people: one screen, with the verdict on its last line. */
#include "format/text/sections.h"
#include "wording/hunt_output.h"
#include "wording/verdict.h"

enum {
    USUAL_UNUSED_RULES = 8
};

static void print_unused_rules(struct page *page)
{
    size_t count = page->model->unused_rules.count;
    size_t rows = page_limit(page, count, USUAL_UNUSED_RULES);
    for (size_t i = 0; i < rows; i++)
        page_field(page, "", i ? "" : "Unused rule",
                   TEXT(page, "leak:%s", page->model->unused_rules.items[i]));
    if (rows < count)
        page_omit(page, page_count(page, count - rows, "more unused rule"));
}

static void print_caveats(struct page *page)
{
    const struct model *model = page->model;
    for (size_t i = 0; i < model->incomplete_reasons.count; i++)
        page_field(page, page->yellow, "Incomplete", model->incomplete_reasons.items[i]);
    for (size_t i = 0; i < model->notes.count; i++)
        page_field(page, "", "Note", model->notes.items[i]);
    section_hunt_remarks(page);
    print_unused_rules(page);
    if (!page->abridged)
        return;
    /* Not wrapped, so that it can be pasted. */
    if (page->view->captures)
        fprintf(page->out, "  To see all   gpushim report --all %s\n", page->view->captures);
    else
        fputs("  To see all   run again with GPUSHIM_OUTPUT=captures, then: "
              "gpushim report --all captures\n",
              page->out);
}

static void print_body(struct page *page)
{
    section_summary(page);
    section_processes(page);
    if (page->view->by) {
        section_groups(page);
    } else {
        section_sites(page);
        section_peak(page);
    }
    section_habits(page);
    section_kernels(page);
    timings_section(page, &page->model->timings);
    /* The gate's processes print nothing, so this is the first word on why one may have died. */
    if (page->view->all || (page->view->checking && page->view->gate->command_status))
        section_shortages(page);
    section_set_apart(page);
    section_unproven(page);
    section_unchecked(page);
    section_bad_frees(page);
    section_leaks(page);
    section_faults(page);
    fputc('\n', page->out);
}

static void write_text(FILE *out, const struct model *model, const struct view *view)
{
    struct page page;
    page_open(&page, out, model, view);
    if (model->processes.count)
        print_body(&page);
    print_caveats(&page);
    const char *colour, *verdict = verdict_line(&page, &colour);
    fprintf(out, "%sgpushim: %s%s\n", colour, verdict, page.plain);
    page_close(&page);
}

const struct format format_text = {"text", ".txt", write_text};
