#include "policy/baseline.h"

#include "policy/snapshot.h"

static int by_name(const void *left, const void *right)
{
    const struct tally *a = *(const struct tally *const *)left,
                       *b = *(const struct tally *const *)right;
    int order = strverscmp(a->place, b->place);
    return order ? order : COMPARE(a, b);
}

static json_t *entry_json(const struct tally *tally)
{
    json_t *object = json_object();
    put_text(object, tally->sites.count ? "kind" : "misuse", tally->kind);
    baseline_put_origin(object, tally);
    put_number(object, tally->sites.count ? "leaked_blocks" : "count", tally->leaked.blocks);
    if (tally->sites.count)
        put_number(object, "leaked_bytes", tally->leaked.bytes);
    return object;
}

void baseline_put_origin(json_t *object, const struct tally *tally)
{
    put_text(object, "place", tally->place);
    put_strings(object, "functions", &tally->functions);
    put_hash(object, "position", tally->position);
}

/* In the order of the source, so that a rewritten file differs little from the old one. */
void baseline_write(FILE *out, const tallies *leaks)
{
    VECTOR(const struct tally *) sorted = {0};
    for (size_t i = 0; i < leaks->count; i++)
        PUSH(sorted, &leaks->items[i]);
    SORT(sorted, by_name);
    json_t *root = json_object(), *sites = json_array(), *bad_frees = json_array();
    for (size_t i = 0; i < sorted.count; i++)
        append(sorted.items[i]->sites.count ? sites : bad_frees, entry_json(sorted.items[i]));
    put_number(root, "version", BASELINE_VERSION);
    put(root, "leaks", sites);
    put(root, "bad_frees", bad_frees);
    emit(out, root);
    free(sorted.items);
}

char *baseline_load(tallies *baseline, const char *path)
{
    struct snapshot snapshot;
    char *problem = snapshot_load(&snapshot, path);
    for (size_t i = 0; i < snapshot.bad_frees.count; i++)
        PUSH(snapshot.sites, snapshot.bad_frees.items[i]);
    *baseline = snapshot.sites;
    free(snapshot.bad_frees.items);
    strings_free(&snapshot.caveats);
    return problem;
}

/* The ways in which a leak can match a baseline's entry, most certain first. An edit moves a call
 * within its function, so the position only helps to choose among entries with the same functions.
 */
enum likeness {
    UNTOUCHED,
    MOVED,   /* the same amount, elsewhere in the same functions */
    RESIZED, /* another amount, in the same position */
    MOVED_AND_RESIZED,
    REROUTED,
    LIKENESSES,
};

static bool alike(enum likeness likeness, const struct tally *old, const struct tally *leak)
{
    if (likeness == REROUTED)
        return tallies_related(old, leak);
    if (old->route != leak->route)
        return false;
    bool same_amount = amounts_equal(old->leaked, leak->leaked);
    bool same_position = old->position == leak->position;
    return (same_amount || likeness > MOVED) &&
           (same_position || likeness == MOVED || likeness == MOVED_AND_RESIZED);
}

/* Adds all that is `left` of an entry to the leak's `known`, but takes from the entry only what the
 * leak needs. */
static void draw(struct amount *known, struct amount needed, struct amount *left)
{
    struct amount lacking = amount_less(needed, amount_least(needed, *known));
    amount_add(known, *left);
    *left = amount_less(*left, amount_least(*left, lacking));
}

struct amount *baseline_match(const tallies *baseline, const tallies *leaks)
{
    struct amount *known = allocate(leaks->count, sizeof *known);
    struct amount *left = allocate(baseline->count, sizeof *left);
    bool *settled = allocate(leaks->count, sizeof *settled);
    for (size_t j = 0; j < baseline->count; j++)
        left[j] = baseline->items[j].leaked;

    for (size_t i = 0; i < leaks->count; i++)
        settled[i] = stack_hides_caller(leaks->items[i].stack);

    for (enum likeness likeness = 0; likeness < LIKENESSES; likeness++) {
        for (size_t i = 0; i < leaks->count; i++) {
            const struct tally *leak = &leaks->items[i];
            for (size_t j = 0; !settled[i] && j < baseline->count; j++) {
                if (!left[j].blocks || !alike(likeness, &baseline->items[j], leak))
                    continue;
                draw(&known[i], leak->leaked, &left[j]);
                /* A certain match uses up the entry, so that a leak which shrank cannot excuse a
                 * new one. */
                if (likeness <= RESIZED)
                    left[j] = (struct amount){0};
                settled[i] = likeness <= RESIZED || amount_covers(known[i], leak->leaked);
            }
        }
    }
    free(left);
    free(settled);
    return known;
}
