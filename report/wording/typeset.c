#include "wording/typeset.h"

#include "base/printable.h"

#include <inttypes.h>
#include <math.h>
#include <unistd.h>

enum {
    LABEL_WIDTH = 13,
    PLACE_WIDTH = 40,
    NAME_WIDTH = 64, /* of a function, without its namespaces */
    LEAST_COLUMN = 24,
};

void typeset_open(struct typesetter *ts, FILE *out, const struct model *model,
                  const struct view *view)
{
    char *directory = get_current_dir_name();
    *ts = (struct typesetter){
        .out = out,
        .model = model,
        .view = view,
        .width = view->width,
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

void typeset_close(struct typesetter *ts)
{
    strings_free(&ts->texts);
    free(ts->directory);
}

const char *typeset_keep(struct typesetter *ts, char *text)
{
    PUSH(ts->texts, text);
    return text;
}

size_t typeset_mark(const struct typesetter *ts)
{
    return ts->texts.count;
}

void typeset_forget(struct typesetter *ts, size_t mark)
{
    while (ts->texts.count > mark)
        free(ts->texts.items[--ts->texts.count]);
}

const char *typeset_number(struct typesetter *ts, uint64_t number)
{
    char digits[32] = "", *at = digits + sizeof digits - 1;
    for (int count = 0; number || !count; number /= 10, count++) {
        if (count && count % 3 == 0)
            *--at = ',';
        *--at = (char)('0' + number % 10);
    }
    return typeset_keep(ts, copy(at));
}

const char *typeset_count(struct typesetter *ts, uint64_t number, const char *noun)
{
    const char *plural = ends_with(noun, "s") || ends_with(noun, "ch") ? "es" : "s";
    return TEXT(ts, "%s %s%s", typeset_number(ts, number), noun, number == 1 ? "" : plural);
}

const char *typeset_size(struct typesetter *ts, uint64_t bytes)
{
    if (bytes < 1024)
        return TEXT(ts, "%" PRIu64 " B", bytes);
    const char *unit = "KMGTPE";
    double value = (double)bytes / 1024;
    for (; value >= 1023.5; unit++)
        value /= 1024;
    return TEXT(ts, "%.*f %ciB", value < 99.95, value, *unit);
}

const char *typeset_amount(struct typesetter *ts, struct amount amount)
{
    return TEXT(ts, "%s in %s", typeset_size(ts, amount.bytes),
                typeset_count(ts, amount.blocks, "block"));
}

const char *typeset_duration(struct typesetter *ts, uint64_t nanoseconds)
{
    static const struct {
        const char *name;
        double size, limit;
    } units[] = {{"us", 1e3, 999.5},
                 {"ms", 1e6, 999.5},
                 {"s", 1e9, 599.5},
                 {"min", 6e10, 599.5},
                 {"h", 3.6e12, 99.5}};
    if (nanoseconds < 1000)
        return TEXT(ts, "%" PRIu64 " ns", nanoseconds);
    for (size_t i = 0; i < LENGTH(units); i++) {
        double value = (double)nanoseconds / units[i].size;
        if (value < units[i].limit)
            return TEXT(ts, "%.*f %s", value < 9.95, value, units[i].name);
    }
    return TEXT(ts, "%.0f days", (double)nanoseconds / 8.64e13);
}

/* Rounds down, so that one miss never reads as 100%. */
const char *typeset_percent(struct typesetter *ts, uint64_t part, uint64_t whole)
{
    if (!whole)
        return "-";
    long double tenths = floorl((long double)part * 1000 / whole);
    return part < whole ? TEXT(ts, "%.1Lf%%", tenths / 10)
                        : TEXT(ts, "%.0Lf%%", floorl(tenths / 10));
}

const char *typeset_fit(struct typesetter *ts, const char *text, size_t width, size_t head)
{
    return ts->view->all ? text : typeset_keep(ts, printable_fit(text, width, head));
}

const char *typeset_pad(struct typesetter *ts, const char *text, size_t width)
{
    size_t used = printable_width(text);
    return TEXT(ts, "%s%*s", text, used < width ? (int)(width - used) : 0, "");
}

/* Drops as few leading directories or namespaces as will make the text fit, or all of them. */
static const char *drop_leading(struct typesetter *ts, const char *text, const char *separator,
                                size_t width)
{
    if (ts->view->all || printable_width(text) <= width)
        return text;
    const char *rest = text;
    for (const char *next; (next = strstr(rest, separator)); rest = next + strlen(separator)) {
        if (printable_width(next) + strlen("...") <= width)
            return TEXT(ts, "...%s", next);
    }
    return rest;
}

const char *typeset_function(struct typesetter *ts, const struct frame *frame, size_t width)
{
    const char *name = frame->short_name ? frame->short_name : "??";
    return typeset_fit(ts, drop_leading(ts, name, "::", width),
                       width > NAME_WIDTH ? width : NAME_WIDTH, NAME_WIDTH / 2);
}

const char *typeset_path(struct typesetter *ts, const char *path, size_t width)
{
    if (ts->directory && starts_with(path, ts->directory))
        path += strlen(ts->directory);
    return drop_leading(ts, path, "/", width);
}

const char *typeset_place(struct typesetter *ts, const struct frame *frame, size_t width)
{
    const char *name = *frame->module->name ? frame->module->name : "(generated code)";
    const char *suffix =
        frame->file ? TEXT(ts, ":%d", frame->line) : TEXT(ts, "+0x%" PRIx64, frame->offset);
    size_t most = width == UNLIMITED ? width : PLACE_WIDTH;
    if (frame->file)
        name =
            typeset_path(ts, frame->file, count_less(width < most ? width : most, strlen(suffix)));
    return typeset_fit(ts, TEXT(ts, "%s%s", name, suffix), most, most / 3);
}

const char *typeset_frame(struct typesetter *ts, const struct frame *frame, size_t width)
{
    if (!frame)
        return "(no stack)";
    if (!frame->function)
        return typeset_place(ts, frame, width);
    /* A framework's own source line is of no use to its users. */
    if (frame->role == ROLE_FRAMEWORK)
        return typeset_function(ts, frame, width);
    size_t name = printable_width(frame->short_name) + strlen(" at ");
    const char *place =
        typeset_place(ts, frame, width == UNLIMITED ? width : count_less(width, name));
    size_t used = printable_width(place) + strlen(" at ");
    return TEXT(ts, "%s at %s", typeset_function(ts, frame, count_less(width, used)), place);
}

size_t typeset_room(const struct typesetter *ts, size_t used)
{
    size_t room = count_less(ts->width ? ts->width : LINE_WIDTH, used);
    return room > LEAST_COLUMN ? room : LEAST_COLUMN;
}

size_t typeset_limit(struct typesetter *ts, size_t count, size_t usual)
{
    size_t limit = ts->view->top ? ts->view->top : usual;
    return (ts->view->all && !ts->view->top) || count < limit ? count : limit;
}

void typeset_heading(struct typesetter *ts, const char *colour, const char *title)
{
    fprintf(ts->out, "\n%s%s%s\n", colour, title, ts->plain);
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

void typeset_field(struct typesetter *ts, const char *colour, const char *label, const char *text)
{
    do {
        size_t length = line_length(text, typeset_room(ts, 2 + LABEL_WIDTH));
        fprintf(ts->out, "  %s%-*s%s%.*s\n", colour, LABEL_WIDTH, label, *colour ? ts->plain : "",
                (int)length, text);
        text += length + (text[length] == ' ');
        label = colour = "";
    } while (*text);
}

/* A label's line may end before a phrase, as in "f| at a.c:1| from b.c:2", or after a comma. */
static bool may_break(const char *at)
{
    static const char *const phrases[] = {" at ", " from ", " via ", " in \"", " [", " ("};
    for (size_t i = 0; i < LENGTH(phrases); i++) {
        if (starts_with(at, phrases[i]))
            return true;
    }
    return !*at || (*at == ' ' && strchr(",:", at[-1]));
}

/* The length of as many phrases as fit; of the first one if none does. */
static size_t phrases_length(const char *label, size_t width)
{
    size_t length = 0;
    for (size_t i = 1; label[i - 1] && (i <= width || !length); i++)
        length = may_break(label + i) ? i : length;
    return length;
}

/* Splits a name that is longer than a line: after '_' or '/' if one is near, else between
 * characters. */
static size_t split_length(const char *name, size_t width)
{
    for (size_t i = width; i > width / 2; i--) {
        if (strchr("_/", name[i - 1]))
            return i;
    }
    while ((name[width] & 0xc0) == 0x80)
        width--;
    return width;
}

size_t typeset_row(struct typesetter *ts, const char *head, const char *label)
{
    size_t column = printable_width(head), lines = 1, line_width = typeset_room(ts, 0);
    for (const char *escape = head; (escape = strchr(escape, '\033')); escape++)
        column -= strcspn(escape, "m") + 1;
    for (size_t indent = column; *label; indent = column + 2) {
        size_t room = count_less(line_width, indent);
        size_t length = ts->view->all ? strlen(label) : phrases_length(label, room);
        if (!ts->view->all && length > room) {
            if (length > line_width - STACK_INDENT && length > LEAST_COLUMN)
                length = split_length(label, typeset_room(ts, indent));
            else /* rather than be split, it moves to the left on a line of its own */
                indent = line_width - length;
        }
        if (indent == column && *head) {
            fputs(head, ts->out);
        } else {
            size_t shown = strlen(head);
            while (shown && head[shown - 1] == ' ')
                shown--;
            fprintf(ts->out, "%.*s\n%*s", (int)shown, head, (int)indent, "");
            lines++;
        }
        fwrite(label, 1, length, ts->out);
        label += length + (label[length] == ' ');
        head = "";
    }
    fprintf(ts->out, "%s\n", head);
    return lines;
}

void typeset_omit(struct typesetter *ts, const char *what)
{
    fprintf(ts->out, "  %s... and %s%s\n", ts->dim, what, ts->plain);
    ts->abridged = true;
}

bool typeset_names_devices(const struct typesetter *ts)
{
    return ts->model->uses_other_devices;
}
