#include "doctor/checklist.h"

#include "base/printable.h"
#include "wording/typeset.h"

#include <stdarg.h>

static __attribute__((format(printf, 3, 0))) void print_field(const char *label, const char *lead,
                                                              const char *format, va_list list)
{
    char *body;
    body = must(vasprintf(&body, format, list) < 0 ? NULL : body);
    char *text = printable_take(compose("%s: %s", lead, body));
    typeset_field(&(struct typesetter){.out = stdout}, "", label, text);
    /* The next check may take a while. */
    fflush(stdout);
    free(text);
    free(body);
}

void checklist_add(struct checklist *checklist, enum grade grade, const char *subject,
                   const char *format, ...)
{
    static const char *const labels[GRADES] = {"ok", "warning", "PROBLEM"};
    checklist->counts[grade]++;
    va_list list;
    va_start(list, format);
    print_field(labels[grade], subject, format, list);
    va_end(list);
}

void checklist_advise(const char *format, ...)
{
    va_list list;
    va_start(list, format);
    print_field("", "What to do", format, list);
    va_end(list);
}

int checklist_finish(const struct checklist *checklist)
{
    unsigned problems = checklist->counts[GRADE_PROBLEM],
             warnings = checklist->counts[GRADE_WARNING];
    if (problems)
        printf("\ngpushim will not work here as things are: %u problem%s\n", problems,
               problems == 1 ? "" : "s");
    else if (warnings)
        printf("\ngpushim will work here, with %u warning%s\n", warnings, warnings == 1 ? "" : "s");
    else
        puts("\ngpushim will work here");
    return problems != 0;
}
