/* Reads a JSON file too large to hold as a tree. jansson parses it, but in parts: each wanted
 * object at one depth, and then the outline that is left. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdio.h>

struct sieve {
    unsigned depth; /* of the objects: 1 for the root's members, 2 for those of its lists */
    /* `key` is that of the root's member which is the object, or holds it. */
    bool (*wants)(void *context, const char *key); /* NULL for all */
    void (*take)(void *context, const char *key, json_t *object);
    void *context;
    size_t size; /* of the JSON, where something follows it in the file; otherwise 0 */
};

/* Returns the outline, in which the objects at the sieve's depth are empty. Deeper objects are
 * always empty, and what is emptied without being wanted is not checked. On failure it returns NULL
 * and sets `problem`, for the caller to free. */
json_t *sift(FILE *file, const struct sieve *sieve, char **problem);
