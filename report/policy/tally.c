#include "policy/tally.h"

#include "base/intern.h"
#include "base/progress.h"

#include <inttypes.h>

/* Lambdas are numbered through their function, so adding one would rename the others. */
static char *stable_name(const struct frame *frame)
{
    char *name = copy(frame->short_name ? frame->short_name : frame->module->name), *end = name;
    for (const char *at = name; *at;) {
        if (*at == '#')
            at += 1 + strspn(at + 1, "0123456789");
        else
            *end++ = *at++;
    }
    *end = '\0';
    char *shared = intern(name);
    free(name);
    return shared;
}

static uint64_t hash_position(uint64_t hash, const struct frame *frame)
{
    if (!frame->file)
        return frame->role == ROLE_PROGRAM ? hash_number(hash, frame->offset) : hash;
    return hash_number(hash_number(hash, (uint64_t)frame->line - frame->function_line),
                       frame->column);
}

static char *place_of(const struct frame *frame)
{
    if (!frame)
        return copy("");
    return frame->file ? compose("%s:%d", base_name(frame->file), frame->line)
                       : compose("%s+0x%" PRIx64, frame->module->name, frame->offset);
}

static void set_route(struct tally *tally)
{
    tally->route = hash_text(0, tally->kind);
    if (tally->pool)
        tally->route = hash_text(tally->route, tally->pool);
    for (size_t i = 0; i < tally->functions.count; i++)
        tally->route = hash_text(tally->route, tally->functions.items[i]);
}

struct tally tally_of_stack(const char *kind, const struct stack *stack)
{
    struct tally tally = {
        .kind = copy(kind), .place = place_of(stack_headline(stack)), .stack = stack};
    const struct frame *last = NULL;
    for (size_t i = stack->headline; i < stack->end; i++) {
        const struct frame *frame = stack->frames.items[i];
        if (last && !stack_is_informative(stack, i))
            continue;
        /* How many nameless frames there are in a row depends on what was inlined. */
        if (!last || frame->function || last->function || last->module != frame->module)
            PUSH(tally.functions, stable_name(frame));
        tally.position = hash_position(tally.position, frame);
        last = frame;
    }
    set_route(&tally);
    return tally;
}

static bool fills_pool(const struct tally *tally)
{
    return tally->pool && tally_kind(tally) != CAPTURE_POOLED;
}

void tally_set_pool(struct tally *tally, char *pool)
{
    tally->pool = pool;
    if (fills_pool(tally)) {
        free(tally->functions.items);
        tally->functions = (strings){0};
        tally->position = 0;
        *tally->place = '\0';
    }
    set_route(tally);
}

void tally_free(struct tally *tally)
{
    free(tally->pool);
    free(tally->kind);
    free(tally->place);
    free(tally->sites.items);
    free(tally->bad_frees.items);
    free(tally->functions.items);
}

enum capture_kind tally_kind(const struct tally *tally)
{
    enum capture_kind kind = 0;
    while (kind < CAPTURE_KINDS && strcmp(kinds[kind].name, tally->kind) != 0)
        kind++;
    return kind;
}

bool tally_is_of_objects(const struct tally *tally)
{
    enum capture_kind kind = tally_kind(tally);
    return kind < CAPTURE_KINDS && kind_is_object(kind);
}

static int by_origin(const void *left, const void *right)
{
    const struct tally *a = left, *b = right;
    return a->route != b->route ? COMPARE(a->route, b->route) : COMPARE(a->position, b->position);
}

static void absorb(struct tally *tally, struct tally *other)
{
    amount_add(&tally->allocated, other->allocated);
    amount_add(&tally->leaked, other->leaked);
    count_add(&tally->measured_bytes, other->measured_bytes);
    amount_add(&tally->live, other->live);
    /* A pool seldom gives memory back, so the peaks of its parts add up. */
    (fills_pool(tally) ? count_add : keep_largest)(&tally->peak_live_bytes, other->peak_live_bytes);
    for (size_t i = 0; i < other->sites.count; i++)
        PUSH(tally->sites, other->sites.items[i]);
    for (size_t i = 0; i < other->bad_frees.count; i++)
        PUSH(tally->bad_frees, other->bad_frees.items[i]);
    tally_free(other);
}

void tallies_fold(tallies *list)
{
    SORT(*list, by_origin);
    size_t kept = 0;
    for (size_t i = 0; i < list->count; i++) {
        struct tally *tally = &list->items[i];
        enum capture_kind kind = tally_kind(tally);
        if (kind < CAPTURE_KINDS && kinds[kind].is_measured) {
            count_add(&tally->measured_bytes, tally->leaked.bytes);
            tally->allocated.bytes = tally->live.bytes = tally->leaked.bytes =
                tally->peak_live_bytes = 0;
        }
        if (kind == CAPTURE_DRIVER)
            tally_free(tally);
        else if (kept && !by_origin(&list->items[kept - 1], tally))
            absorb(&list->items[kept - 1], tally);
        else
            list->items[kept++] = *tally;
    }
    list->count = kept;
}

static void add_sites(tallies *list, const struct model *model, bool only_leaks)
{
    FOR_WITH_PROGRESS (i, model->sites.count, "sorting sites") {
        struct site *site = model->sites.items[i];
        struct amount proven = amount_less(site->leaked, site->unproven);
        if (only_leaks && !proven.blocks)
            continue;
        struct tally tally = tally_of_stack(kinds[site->kind].name, &site->stack);
        if (site->pool || site->fills)
            tally_set_pool(&tally, copy(site->pool ? site->pool : site->fills));
        tally.allocated = site->allocated;
        tally.live = site->live;
        tally.leaked = proven;
        tally.peak_live_bytes = site->peak_live_bytes;
        PUSH(tally.sites, site);
        PUSH(*list, tally);
    }
}

tallies tallies_of_leaks(const struct model *model)
{
    tallies list = {0};
    add_sites(&list, model, true);
    for (size_t i = 0; i < model->bad_frees.count; i++) {
        struct bad_free *bad = model->bad_frees.items[i];
        struct tally tally = tally_of_stack(misuse_names[bad->misuse], &bad->stack);
        tally.leaked.blocks = bad->count;
        PUSH(tally.bad_frees, bad);
        PUSH(list, tally);
    }
    tallies_fold(&list);
    return list;
}

tallies tallies_of_sites(const struct model *model)
{
    tallies list = {0};
    add_sites(&list, model, false);
    tallies_fold(&list);
    return list;
}

void tallies_free(tallies *list)
{
    for (size_t i = 0; i < list->count; i++)
        tally_free(&list->items[i]);
    free(list->items);
    *list = (tallies){0};
}

bool tallies_related(const struct tally *a, const struct tally *b)
{
    const strings *few = a->functions.count < b->functions.count ? &a->functions : &b->functions;
    const strings *many = few == &a->functions ? &b->functions : &a->functions;
    if (!few->count || few->items[0] != many->items[0] || strcmp(a->kind, b->kind) != 0)
        return false;
    size_t found = 0;
    for (size_t i = 0; i < many->count && found < few->count; i++)
        found += many->items[i] == few->items[found];
    return found == few->count;
}
