/* The report for people: one screen, with the verdict on its last line. */
#include "sections.h"

static void print_caveats(struct page *page)
{
    const struct model *model = page->model;
    for (size_t i = 0; i < model->incomplete_reasons.count; i++)
        page_field(page, page->yellow, "Incomplete", model->incomplete_reasons.items[i]);
    for (size_t i = 0; i < model->notes.count; i++)
        page_field(page, "", "Note", model->notes.items[i]);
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

static const char *hiding_pool(const struct model *model)
{
    for (size_t i = 0; i < model->set_apart.count; i++) {
        if (model->set_apart.items[i].owner.is_pool)
            return model->set_apart.items[i].owner.name;
    }
    return NULL;
}

/* Only a whole record with allocations in it can earn the words "no leaks". */
static const char *verdict_on_leaks(struct page *page, const char **colour)
{
    const struct model *model = page->model;
    const struct totals *totals = &model->totals;
    struct amount proven = amount_less(totals->leaked, totals->unproven);
    bool incomplete = model->incomplete_reasons.count;

    *colour = proven.blocks ? page->red : page->yellow;
    if (proven.blocks)
        return TEXT(page, "leaked %s%s", page_amount(page, proven),
                    incomplete ? "; the record is incomplete" : "");
    if (totals->unproven.blocks)
        return TEXT(page, "the record is incomplete; it ends with %s still allocated",
                    page_amount(page, totals->unproven));
    if (incomplete)
        return "the record is incomplete, so leaks cannot be ruled out";
    if (!totals->allocated.blocks)
        return "saw no allocation, so nothing was checked for leaks";
    if (hiding_pool(model))
        return TEXT(page, "nothing leaked outside %s's pool; the arrays inside were not checked",
                    hiding_pool(model));
    *colour = page->green;
    if (totals->suppressed.blocks)
        return TEXT(page, "no leaks; %s set apart", page_amount(page, totals->suppressed));
    return TEXT(page, "no leaks in %s", page_count(page, totals->allocated.blocks, "allocation"));
}

static void print_verdict(struct page *page)
{
    const char *colour, *verdict = verdict_on_leaks(page, &colour);
    uint64_t bad_frees = page->model->totals.bad_frees;
    if (bad_frees) {
        verdict = TEXT(page, "%s; %s", page_count(page, bad_frees, "bad free"), verdict);
        colour = page->red;
    }
    fprintf(page->out, "%sgpushim: %s%s\n", colour, verdict, page->plain);
}

static void write_text(FILE *out, const struct model *model, const struct view *view)
{
    struct page page;
    page_open(&page, out, model, view);
    section_summary(&page);
    section_sites(&page);
    section_kernels(&page);
    section_set_apart(&page);
    section_unproven(&page);
    section_bad_frees(&page);
    section_leaks(&page);
    fputc('\n', out);
    print_caveats(&page);
    print_verdict(&page);
    page_close(&page);
}

const struct format format_text = {"text", write_text};
