#include "base/complain.h"

#include "base/printable.h"
#include "base/progress.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

int complain(const char *format, ...)
{
    char *line;
    va_list list;
    va_start(list, format);
    int length = vasprintf(&line, format, list);
    va_end(list);
    line = printable_take(must(length < 0 ? NULL : line));
    progress_erase();
    fprintf(stderr, "gpushim: %s\n", line);
    free(line);
    return STATUS_REFUSED;
}
