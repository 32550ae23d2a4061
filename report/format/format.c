#include "format/format.h"

#include "base/complain.h"
#include "base/output.h"

#include <sys/ioctl.h>
#include <unistd.h>

static const struct format *const formats[] = {&format_text,  &format_json,     &format_junit,
                                               &format_sarif, &format_html,     &format_folded,
                                               &format_pprof, &format_perfetto, &format_prometheus};

const struct format *format_find(const char *name)
{
    for (size_t i = 0; i < LENGTH(formats); i++) {
        if (!strcasecmp(formats[i]->name, name))
            return formats[i];
    }
    complain("'%s' is not a format: expected " FORMAT_NAMES, name);
    return NULL;
}

const struct format *format_for_file(const char *path)
{
    for (size_t i = 0; i < LENGTH(formats); i++) {
        if (ends_with(path, formats[i]->file_ending))
            return formats[i];
    }
    return &format_text;
}

void format_suit_terminal(struct view *view, int fd)
{
    const char *refusal = getenv("NO_COLOR"), *terminal = getenv("TERM");
    struct winsize size;
    view->colour = isatty(fd) && !(refusal && *refusal) && !(terminal && !strcmp(terminal, "dumb"));
    view->width = ioctl(fd, TIOCGWINSZ, &size) ? 0 : size.ws_col;
}

bool format_write(const struct format *format, int fd, const struct model *model, struct view view)
{
    struct output output;
    format_suit_terminal(&view, fd);
    format->write(output_to_fd(&output, fd), model, &view);
    return output_close(&output);
}
