#include "policy/baseline.h"

#include "policy/pairing.h"
#include "policy/snapshot.h"

static int by_name(const void *left, const void *right)
{
    const struct tally *a = *(const struct tally *const *)left,
                       *b = *(const struct tally *const *)right;
    int order = COMPARE(!a->sites.count, !b->sites.count); /* bad frees last */
    order = order ? order : strverscmp(a->place, b->place);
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
    size_t sites = 0;
    while (sites < sorted.count && sorted.items[sites]->sites.count)
        sites++;
    struct emitter emitter = {.out = out};
    emit_open(&emitter, NULL, '{');
    emit_value(&emitter, "version", json_integer(BASELINE_VERSION));
    EMIT_LIST(&emitter, "leaks", i, sites, entry_json(sorted.items[i]));
    EMIT_LIST(&emitter, "bad_frees", i, sorted.count - sites, entry_json(sorted.items[sites + i]));
    emit_close(&emitter, '}');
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

static const struct {
    enum pairing_key key;
    bool same_amount;
} likenesses[LIKENESSES] = {
    [UNTOUCHED] = {SAME_POSITION, true}, [MOVED] = {SAME_ROUTE, true},
    [RESIZED] = {SAME_POSITION, false},  [MOVED_AND_RESIZED] = {SAME_ROUTE, false},
    [REROUTED] = {RELATED, false},
};

/* Adds all that is `left` of an entry to the leak's `known`, but takes from the entry only what the
 * leak needs. */
static void draw(struct amount *known, struct amount needed, struct amount *left)
{
    struct amount lacking = amount_less(needed, amount_least(needed, *known));
    amount_add(known, *left);
    *left = amount_less(*left, amount_least(*left, lacking));
}

struct match {
    struct pairing pairing;
    enum likeness likeness;
    struct amount *known, *left; /* of each leak, and of each entry */
};

static void attempt(void *context, size_t entry, size_t leak)
{
    struct match *match = context;
    struct amount needed = match->pairing.new->items[leak].leaked;
    if (likenesses[match->likeness].same_amount &&
        !amounts_equal(match->pairing.old->items[entry].leaked, needed))
        return;
    draw(&match->known[leak], needed, &match->left[entry]);
    /* A certain match uses up the entry, so that a leak which shrank cannot excuse a new one. */
    bool is_certain = match->likeness <= RESIZED;
    match->pairing.spent[entry] = is_certain || !match->left[entry].blocks;
    match->pairing.settled[leak] = is_certain || amount_covers(match->known[leak], needed);
}

struct amount *baseline_match(const tallies *baseline, const tallies *leaks, bool *gave_up)
{
    struct match match = {.pairing = pairing_open(baseline, leaks),
                          .known = allocate(leaks->count, sizeof *match.known),
                          .left = allocate(baseline->count, sizeof *match.left)};
    for (size_t j = 0; j < baseline->count; j++) {
        match.left[j] = baseline->items[j].leaked;
        match.pairing.spent[j] = !match.left[j].blocks;
    }
    for (size_t i = 0; i < leaks->count; i++)
        match.pairing.settled[i] = stack_hides_caller(leaks->items[i].stack);
    for (; match.likeness < LIKENESSES; match.likeness++)
        pairing_pass(&match.pairing, likenesses[match.likeness].key, attempt, &match);
    *gave_up = match.pairing.gave_up;
    pairing_close(&match.pairing);
    free(match.left);
    return match.known;
}
