#include "wording/typeset.h"

#include "base/printable.h"

#include <inttypes.h>
#include <math.h>
#include <unistd.h>

enum {
    LABEL_WIDTH = 13,
    PLACE_WIDTH = 40,
};

void page_open(struct page *page, FILE *out, const struct model *model, const struct view *view)
{
    char *directory = get_current_dir_name();
    *page = (struct page){
        .out = out,
        .model = model,
        .view = view,
        .bold = view->colour ? "\033[1m" : "",
        .dim = view->colour ? "\033[2m" : "",
        .red = view->colour ? "\033[1;31m" : "",
        .green = view->colour ? "\033[1;32m" : "",
        .yellow = view->colour ? "\033[1;33m" : "",
        .plain = view->colour ? "\033[0m" : "",
        .directory = directory ? printable_take(compose("%s/", directory)) : NULL,
    };
    free(directory);
}

void page_close(struct page *page)
{
    strings_free(&page->scraps);
    free(page->directory);
}

const char *page_keep(struct page *page, char *text)
{
    PUSH(page->scraps, text);
    return text;
}

const char *page_number(struct page *page, uint64_t number)
{
    char digits[32] = "", *at = digits + sizeof digits - 1;
    for (int count = 0; number || !count; number /= 10, count++) {
        if (count && count % 3 == 0)
            *--at = ',';
        *--at = (char)('0' + number % 10);
    }
    return page_keep(page, copy(at));
}

const char *page_count(struct page *page, uint64_t number, const char *noun)
{
    const char *plural = ends_with(noun, "s") || ends_with(noun, "ch") ? "es" : "s";
    return TEXT(page, "%s %s%s", page_number(page, number), noun, number == 1 ? "" : plural);
}

const char *page_size(struct page *page, uint64_t bytes)
{
    if (bytes < 1024)
        return TEXT(page, "%" PRIu64 " B", bytes);
    const char *unit = "KMGTPE";
    double value = (double)bytes / 1024;
    for (; value >= 1023.5; unit++)
        value /= 1024;
    return TEXT(page, "%.*f %ciB", value < 99.95, value, *unit);
}

const char *page_amount(struct page *page, struct amount amount)
{
    return TEXT(page, "%s in %s", page_size(page, amount.bytes),
                page_count(page, amount.blocks, "block"));
}

const char *page_duration(struct page *page, uint64_t nanoseconds)
{
    static const struct {
        const char *name;
        double size, limit;
    } units[] = {{"us", 1e3, 999.5}, {"ms", 1e6, 999.5}, {"s", 1e9, 599.5}, {"min", 6e10, 599.5}};
    if (nanoseconds < 1000)
        return TEXT(page, "%" PRIu64 " ns", nanoseconds);
    for (size_t i = 0; i < LENGTH(units); i++) {
        double value = (double)nanoseconds / units[i].size;
        if (value < units[i].limit)
            return TEXT(page, "%.*f %s", value < 9.95, value, units[i].name);
    }
    return TEXT(page, "%.0f h", (double)nanoseconds / 3.6e12);
}

/* Rounds down, so that one miss never reads as 100%. */
const char *page_percent(struct page *page, uint64_t part, uint64_t whole)
{
    if (!whole)
        return "-";
    long double tenths = floorl((long double)part * 1000 / whole);
    return part < whole ? TEXT(page, "%.1Lf%%", tenths / 10)
                        : TEXT(page, "%.0Lf%%", floorl(tenths / 10));
}

const char *page_fit(struct page *page, const char *text, size_t width, size_t head)
{
    return page->view->all ? text : page_keep(page, printable_fit(text, width, head));
}

const char *page_pad(struct page *page, const char *text, size_t width)
{
    size_t used = printable_width(text);
    return TEXT(page, "%s%*s", text, used < width ? (int)(width - used) : 0, "");
}

/* Drops as few leading directories or namespaces as will make the text fit, or all of them. */
static const char *drop_leading(struct page *page, const char *text, const char *separator,
                                size_t width)
{
    if (page->view->all || printable_width(text) <= width)
        return text;
    const char *rest = text;
    for (const char *next; (next = strstr(rest, separator)); rest = next + strlen(separator)) {
        if (printable_width(next) + strlen("...") <= width)
            return TEXT(page, "...%s", next);
    }
    return rest;
}

const char *page_function(struct page *page, const struct frame *frame, size_t width)
{
    const char *name = frame->short_name ? frame->short_name : "??";
    return page_fit(page, drop_leading(page, name, "::", width), width, width / 4);
}

static const char *short_path(struct page *page, const char *path, size_t width)
{
    if (page->directory && starts_with(path, page->directory))
        path += strlen(page->directory);
    return drop_leading(page, path, "/", width);
}

const char *page_place(struct page *page, const struct frame *frame, size_t width)
{
    const char *name = *frame->module->name ? frame->module->name : "(generated code)";
    const char *suffix =
        frame->file ? TEXT(page, ":%d", frame->line) : TEXT(page, "+0x%" PRIx64, frame->offset);
    if (width > PLACE_WIDTH)
        width = PLACE_WIDTH;
    if (frame->file)
        name = short_path(page, frame->file, width > strlen(suffix) ? width - strlen(suffix) : 0);
    return page_fit(page, TEXT(page, "%s%s", name, suffix), width, width / 3);
}

const char *page_frame(struct page *page, const struct frame *frame, size_t width)
{
    if (!frame)
        return "(no stack)";
    if (!frame->function)
        return page_place(page, frame, width);
    /* Where in a framework the call lies is of no use to its users. */
    if (frame->role == ROLE_FRAMEWORK)
        return page_function(page, frame, width);
    size_t name = printable_width(frame->short_name) + strlen(" at ");
    const char *place = page_place(page, frame, name < width / 2 ? width - name : width / 2);
    size_t used = printable_width(place) + strlen(" at ");
    return TEXT(page, "%s at %s", page_function(page, frame, width > used ? width - used : 0),
                place);
}

size_t page_limit(struct page *page, size_t count, size_t usual)
{
    size_t limit = page->view->top ? page->view->top : usual;
    return (page->view->all && !page->view->top) || count < limit ? count : limit;
}

void page_heading(struct page *page, const char *colour, const char *title)
{
    fprintf(page->out, "\n%s%s%s\n", colour, title, page->plain);
}

/* The length of as many words as fit; of the first one if none does. */
static size_t line_length(const char *text, size_t width)
{
    if (strlen(text) <= width)
        return strlen(text);
    while (width && text[width] != ' ')
        width--;
    return width ? width : strcspn(text, " ");
}

void page_field(struct page *page, const char *colour, const char *label, const char *text)
{
    do {
        size_t length = line_length(text, PAGE_WIDTH - 2 - LABEL_WIDTH);
        fprintf(page->out, "  %s%-*s%s%.*s\n", colour, LABEL_WIDTH, label,
                *colour ? page->plain : "", (int)length, text);
        text += length + (text[length] == ' ');
        label = colour = "";
    } while (*text);
}

void page_omit(struct page *page, const char *what)
{
    fprintf(page->out, "  %s... and %s%s\n", page->dim, what, page->plain);
    page->abridged = true;
}

bool page_names_devices(const struct page *page)
{
    for (size_t i = 0; i < page->model->usage.count; i++) {
        if (page->model->usage.items[i].device > 0)
            return true;
    }
    return false;
}
