/* Folded stacks, for flame graph tools: a line for each site, outermost frame first, with the bytes
 * that it allocated. What is not memory stands under a frame that names its kind. */
#include "base/progress.h"
#include "format/writer.h"

#include <inttypes.h>

/* The format has no room for remarks, so this is the outermost frame of every stack. */
#define INCOMPLETE "[incomplete record]"

static void print_escaped(FILE *out, const char *text)
{
    for (; *text; text++) {
        if (*text == ';')
            fputs("\\x3b", out);
        else
            fputc(*text, out);
    }
}

/* The closing bracket keeps a name that ends in a number from being read as a count. */
static void print_frame(FILE *out, const struct frame *frame)
{
    const char *module = *frame->module->name ? frame->module->name : "generated code";
    print_escaped(out, frame->short_name ? frame->short_name : "??");
    fputs(" (", out);
    print_escaped(out, frame->file ? base_name(frame->file) : module);
    if (frame->file)
        fprintf(out, ":%d", frame->line);
    else if (!frame->short_name)
        fprintf(out, "+0x%" PRIx64, frame->offset);
    fputc(')', out);
}

static void print_stack(FILE *out, const struct stack *stack)
{
    if (!stack->frames.count)
        fputs("[no stack]", out);
    else if (stack->truncated && stack->end == stack->frames.count)
        fputs("[deeper];", out);
    for (size_t i = stack->end; i--;) {
        print_frame(out, stack->frames.items[i]);
        fputs(i ? ";" : "", out);
    }
}

static void write_folded(FILE *out, const struct model *model, const struct view *view)
{
    (void)view;
    bool incomplete = model->incomplete_reasons.count;
    if (incomplete && !model->sites.count)
        fputs(INCOMPLETE " 0\n", out);
    FOR_WITH_PROGRESS (i, model->sites.count, "writing sites") {
        const struct site *site = model->sites.items[i];
        fputs(incomplete ? INCOMPLETE ";" : "", out);
        if (!kind_is_block(site->kind))
            fprintf(out, "[%s];", kinds[site->kind].name);
        if (site->pool || site->fills) {
            fputc('[', out);
            print_escaped(out, site->pool ? site->pool : site->fills);
            fputs(site->pool ? "];" : "'s pool]", out);
        }
        if (!site->fills)
            print_stack(out, &site->stack);
        /* Readers drop a line of weight 0, so an object of unknown size weighs 1. */
        bool by_count = kind_is_object(site->kind) && !site->allocated.bytes;
        fprintf(out, " %" PRIu64 "\n", by_count ? site->allocated.blocks : site->allocated.bytes);
    }
}

const struct format format_folded = {"folded", ".folded", write_folded};
