/* A bug hunt's parts of the text report. */
#include "wording/hunt_output.h"

#include <ctype.h>

enum {
    USUAL_FAULTS = 4,
    USUAL_FRAMES = 3,
    USUAL_UNCHECKED = 4,
};

static const char *capital(struct page *page, const char *text)
{
    return TEXT(page, "%c%s", toupper((unsigned char)*text), text + 1);
}

static void print_fault(struct page *page, const struct fault *fault)
{
    static const char *const labels[FAULT_TYPES] = {"Overrun", "After free", "Bad copy", "Bad copy",
                                                    "Difference"};
    page_field(page, page->bold, labels[fault->type], capital(page, hunt_on_fault(page, fault)));
    const char *kernels = hunt_on_kernels(page, fault);
    if (kernels)
        page_field(page, "", "", capital(page, kernels));
    struct captioned_stack stacks[FAULT_STACKS];
    for (size_t i = 0, count = fault_stacks(fault, stacks); i < count; i++) {
        fprintf(page->out, "    %s in %s\n", stacks[i].caption,
                page_frame(page, stack_headline(stacks[i].stack), PAGE_WIDTH - 17));
        page_stack(page, stacks[i].stack, USUAL_FRAMES);
    }
}

void section_faults(struct page *page)
{
    const struct hunt *hunt = &page->model->hunt;
    size_t count = hunt->faults.count, rows = page_limit(page, count, USUAL_FAULTS);
    if (count)
        page_heading(page, page->red, "Findings");
    for (size_t i = 0; i < rows; i++)
        print_fault(page, hunt->faults.items[i]);
    if (rows < count)
        page_omit(page, page_count(page, count - rows, "more finding"));
}

static void print_unchecked(struct page *page, const struct unchecked *item)
{
    const struct stack *stack = item->site   ? &item->site->stack
                                : item->call ? &item->call->stack
                                             : &(struct stack){0};
    const char *amount =
        page_count(page, item->count,
                   item->site ? TEXT(page, "%s block", kinds[item->site->kind].name) : "buffer");
    fprintf(page->out, "  %s from %s\n%*s(%s)\n", amount,
            page_frame(page, stack_headline(stack), PAGE_WIDTH - 8 - strlen(amount)),
            PAGE_STACK_INDENT, "", hunt_on_reason(&page->model->hunt, item->reason));
}

void section_unchecked(struct page *page)
{
    const struct hunt *hunt = &page->model->hunt;
    size_t count = hunt->unchecked.count, rows = page_limit(page, count, USUAL_UNCHECKED);
    if (count)
        page_heading(page, page->yellow, "Not checked");
    for (size_t i = 0; i < rows; i++)
        print_unchecked(page, hunt->unchecked.items[i]);
    if (rows < count)
        page_omit(page, page_count(page, count - rows, "more place"));
}

void section_hunt_remarks(struct page *page)
{
    const struct hunt *hunt = &page->model->hunt;
    size_t count = hunt->suppressed.count, rows = page_limit(page, count, USUAL_FAULTS);
    for (size_t i = 0; i < rows; i++) {
        const struct fault *fault = hunt->suppressed.items[i];
        page_field(page, "", "Suppressed",
                   TEXT(page, "by %s:%s: %s", fault_names[fault->type], fault->rule->pattern,
                        hunt_on_fault(page, fault)));
    }
    if (rows < count)
        page_omit(page, page_count(page, count - rows, "more suppressed finding"));
    remarks list = hunt_remarks(page);
    for (size_t i = 0; i < list.count; i++)
        page_field(page, "", "Note", list.items[i]);
    free(list.items);
}
