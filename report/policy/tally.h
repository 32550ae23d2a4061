/* Sites as they are known after an edit, which changes their ids: by the names of the functions
 * that led to them. Baselines and diffs are made of these. */
#pragma once

#include "model/model.h"

/* The sites, or the bad frees, of one place in the source. The copies that a compiler makes of a
 * call are one tally, and so are all the blocks of one call into a library. */
struct tally {
    uint64_t route;    /* a hash of the next two */
    char *kind;        /* of memory, or of misuse */
    strings functions; /* from the headline outwards; a module stands in for a nameless one */
    uint64_t position; /* a hash of where in each of them the call lies */
    char *place;       /* for people: "app.c:12" */
    struct amount allocated;
    struct amount leaked; /* proven leaks, or bad frees as blocks of no size */
    uint64_t peak_live_bytes;

    /* Of a model's tallies only. */
    VECTOR(struct site *) sites;
    VECTOR(struct bad_free *) bad_frees;
    const struct stack *stack;
};

typedef VECTOR(struct tally) tallies;

/* Fills in what identifies a tally. */
struct tally tally_of_stack(const char *kind, const struct stack *stack);
void tally_seal(struct tally *tally); /* sets the route */
void tally_free(struct tally *tally);

/* Sorts by route and position, and adds up those that agree in both. */
void tallies_fold(tallies *list);

/* Folded. They point into the model. */
tallies tallies_of_leaks(const struct model *model); /* and of bad frees */
tallies tallies_of_sites(const struct model *model);
void tallies_free(tallies *list);

/* Whether they start in one function, and one's callers are the other's with some left out. An edit
 * does that when it makes or unmakes a tail call. */
bool tallies_related(const struct tally *a, const struct tally *b);
