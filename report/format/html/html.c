/* The HTML report is one self-contained file: the files of web/, joined by the build, and the data.
 */
#include "format/html/data.h"
#include "format/writer.h"

static const unsigned char skeleton[] = {
#include "format/html/skeleton.inc"
    0};

#define DATA_MARK "@DATA@"

/* Inside a script element only '<' can start anything, and JSON has it only within strings. */
static int write_escaped(const char *text, size_t size, void *out)
{
    for (const char *end = text + size, *bracket; text < end; text = bracket + 1) {
        bracket = memchr(text, '<', end - text);
        fwrite(text, 1, (bracket ? bracket : end) - text, out);
        if (!bracket)
            break;
        fputs("\\u003c", out);
    }
    return 0;
}

static void write_html(FILE *out, const struct model *model, const struct view *view)
{
    const char *text = (const char *)skeleton, *mark = must(strstr(text, DATA_MARK));
    json_t *data = html_data(model, view);
    fwrite(text, 1, mark - text, out);
    must(json_dump_callback(data, write_escaped, out, JSON_COMPACT) ? NULL : data);
    fputs(mark + strlen(DATA_MARK), out);
    json_decref(data);
}

const struct format format_html = {"html", ".html", write_html};
