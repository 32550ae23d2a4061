/* A tally identifies sites by the names of the functions in their stacks. Unlike a site's id, that
 * survives an edit to those functions. Baselines and diffs are made of these. */
#pragma once

#include "model/model.h"

/* The sites, or the bad frees, of one place in the source. The copies that a compiler makes of a
 * call are one tally, and so are all the blocks of one call into a library. */
struct tally {
    uint64_t route;    /* a hash of `kind` and `functions` */
    char *kind;        /* of resource, or of misuse */
    strings functions; /* interned, from the headline outwards; a nameless one is its module */
    uint64_t position; /* a hash of where in each of them the call lies */
    char *place;       /* for people: "app.c:12" */
    char *pool;        /* that its blocks lie in or, if it is not pooled, that it fills; or NULL */
    struct amount allocated, live;
    struct amount leaked; /* proven leaks, or bad frees as blocks of no size */
    uint64_t peak_live_bytes;
    /* Measured sizes vary between runs and drivers, so folding zeroes them in the four above, and
     * keeps the leak's here. It is shown, but never compared. */
    uint64_t measured_bytes;

    /* Set only in tallies made from a model. */
    VECTOR(struct site *) sites;
    VECTOR(struct bad_free *) bad_frees;
    const struct stack *stack;
};

typedef VECTOR(struct tally) tallies;

/* Fills in what identifies a tally. */
struct tally tally_of_stack(const char *kind, const struct stack *stack);
/* Takes `pool`, which may be NULL. All of a pool's own memory becomes one tally, with no place. */
void tally_set_pool(struct tally *tally, char *pool);
void tally_free(struct tally *tally);

/* CAPTURE_KINDS for a misuse, and for a kind that only a newer gpushim knows. */
enum capture_kind tally_kind(const struct tally *tally);
bool tally_is_of_objects(const struct tally *tally);

/* Sorts by route and position, and adds up those that agree in both. Drops the driver's own. */
void tallies_fold(tallies *list);

/* Folded. They point into the model. */
tallies tallies_of_leaks(const struct model *model); /* and of bad frees */
tallies tallies_of_sites(const struct model *model);
void tallies_free(tallies *list);

/* Whether both start in the same function, and one's callers are a subsequence of the other's. That
 * happens when an edit adds or removes a tail call. */
bool tallies_related(const struct tally *a, const struct tally *b);
