#include "format/text/growth.h"

#include "wording/growth_words.h"
#include "wording/typeset_stack.h"

enum {
    USUAL_FINDINGS = 3,
    USUAL_FRAMES = 5,
};

void section_growth(struct typesetter *ts)
{
    size_t count = ts->model->growth.count, shown = typeset_limit(ts, count, USUAL_FINDINGS);
    if (count)
        fputc('\n', ts->out);
    for (size_t i = 0; i < shown; i++) {
        const struct growth *growth = &ts->model->growth.items[i];
        typeset_field(ts, ts->yellow, "Growth", words_growth_in_full(ts, growth));
        typeset_stack(ts, &growth->stack, USUAL_FRAMES);
    }
    if (shown < count)
        typeset_omit(ts, TEXT(ts, "%s of growth", typeset_count(ts, count - shown, "more cause")));
}

void section_largest_growth(struct typesetter *ts)
{
    if (ts->model->growth.count)
        typeset_field(ts, ts->yellow, "Growth", words_growth_in_full(ts, ts->model->growth.items));
}
