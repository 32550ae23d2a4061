#include "format.h"

#include <errno.h>
#include <poll.h>
#include <unistd.h>

const struct format *format_find(const char *name)
{
    static const struct format *const formats[] = {&format_text, &format_json};
    for (size_t i = 0; i < LENGTH(formats); i++) {
        if (!strcasecmp(formats[i]->name, name))
            return formats[i];
    }
    complain("'%s' is not a format: expected text or json", name);
    return NULL;
}

static bool wants_colour(int fd)
{
    const char *refusal = getenv("NO_COLOR"), *terminal = getenv("TERM");
    return isatty(fd) && !(refusal && *refusal) && !(terminal && !strcmp(terminal, "dumb"));
}

bool format_write(const struct format *format, int fd, const struct model *model, struct view view)
{
    char *text;
    size_t size, done = 0;
    FILE *out = must(open_memstream(&text, &size));
    view.colour = wants_colour(fd);
    format->write(out, model, &view);
    must(fclose(out) ? NULL : text);

    while (done < size) {
        ssize_t written = write(fd, text + done, size - done);
        /* The program may have left a shared descriptor non-blocking. */
        if (written < 0 && errno == EAGAIN)
            poll(&(struct pollfd){.fd = fd, .events = POLLOUT}, 1, -1);
        else if (written < 0)
            break;
        else
            done += written;
    }
    free(text);
    return done == size;
}
