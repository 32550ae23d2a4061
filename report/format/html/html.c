/* The HTML report is one self-contained file: the files of web/, joined by the build, and the data.
 */
#include "format/html/data.h"
#include "format/writer.h"

static const unsigned char skeleton[] = {
#include "format/html/skeleton.inc"
    0};

#define DATA_MARK "@DATA@"

static void write_html(FILE *out, const struct model *model, const struct view *view)
{
    const char *text = (const char *)skeleton, *mark = must(strstr(text, DATA_MARK));
    fwrite(text, 1, mark - text, out);
    html_write_data(out, model, view);
    fputs(mark + strlen(DATA_MARK), out);
}

const struct format format_html = {"html", ".html", write_html};
