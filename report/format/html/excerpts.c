#include "format/html/excerpts.h"

#include "base/printable.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

enum {
    CONTEXT = 2, /* lines on each side */
    TAB_WIDTH = 4,
    MAX_COLUMNS = 240,
    MAX_FILE_BYTES = 16 << 20,
};

void excerpts_want(json_t *wanted, const struct frame *frame)
{
    if (!json_object_get(wanted, frame->file))
        put(wanted, frame->file, json_object());
    for (int64_t line = (int64_t)frame->line - CONTEXT; line <= (int64_t)frame->line + CONTEXT;
         line++) {
        char key[24];
        snprintf(key, sizeof key, "%lld", (long long)line);
        put(json_object_get(wanted, frame->file), key, json_true());
    }
}

/* A capture can name any path, so open only regular files: a pipe would block. */
static FILE *open_source(const char *path, struct stat *status)
{
    if (stat(path, status) || !S_ISREG(status->st_mode) || !status->st_size ||
        status->st_size > MAX_FILE_BYTES)
        return NULL;
    return fopen(path, "re");
}

static json_t *line_json(const char *line)
{
    char spaced[MAX_COLUMNS + TAB_WIDTH + sizeof "..."];
    size_t length = 0;
    /* A cut falls between characters, unless the line is not UTF-8. */
    for (; *line && !strchr("\r\n", *line); line++) {
        bool inside = (*line & 0xc0) == 0x80;
        if (length >= MAX_COLUMNS + (inside ? TAB_WIDTH - 1 : 0)) {
            length = stpcpy(spaced + length, "...") - spaced;
            break;
        }
        do
            spaced[length++] = (char)(*line == '\t' ? ' ' : *line);
        while (*line == '\t' && length % TAB_WIDTH);
    }
    spaced[length] = '\0';
    char *text = printable(spaced);
    json_t *value = json_string(text);
    free(text);
    return value;
}

static json_t *lines_json(FILE *file, const json_t *numbers)
{
    json_t *lines = json_object();
    char *line = NULL, key[24];
    size_t capacity = 0;
    errno = 0;
    for (size_t number = 1; getline(&line, &capacity, file) > 0; number++) {
        snprintf(key, sizeof key, "%zu", number);
        if (json_object_get(numbers, key))
            put(lines, key, line_json(line));
    }
    check_memory();
    free(line);
    return lines;
}

json_t *excerpts_read(json_t *wanted, const char *root, uint64_t run_start_ns)
{
    json_t *sources = json_object();
    for (void *at = json_object_iter(wanted); at; at = json_object_iter_next(wanted, at)) {
        const char *path = json_object_iter_key(at);
        struct stat status;
        FILE *file = open_source(path, &status);
        if (!file && *path != '/' && root) {
            char *rooted = compose("%s%s", root, path);
            file = open_source(rooted, &status);
            free(rooted);
        }
        if (!file)
            continue;
        uint64_t written_ns = nanoseconds_of(status.st_mtim);
        json_t *source = json_object();
        put(source, "changed", json_boolean(run_start_ns && written_ns > run_start_ns));
        put(source, "lines", lines_json(file, json_object_iter_value(at)));
        put(sources, path, source);
        fclose(file);
    }
    json_decref(wanted);
    return sources;
}
