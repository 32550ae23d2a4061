/* Writes JSON as a stream. Small values are built with jansson, and a long list is written one such
 * value at a time. Text must be printable. */
#pragma once

#include "base/progress.h"
#include "base/util.h"

#include <jansson.h>
#include <stdio.h>

/* Start with `out`, and perhaps `is_packed`. Otherwise the outer four levels are indented. */
struct emitter {
    FILE *out;
    bool is_packed; /* one line, without a '<', so that it can stand in a script element */
    unsigned depth;
    bool follows; /* the open object or list has a member already */
};

/* `key` is NULL for the root, and inside a list. `bracket` is '{' or '[', and '}' or ']'. */
void emit_open(struct emitter *emitter, const char *key, char bracket);
void emit_close(struct emitter *emitter, char bracket);
void emit_encoded(struct emitter *emitter, const char *key, const char *json);

/* These take over the value's reference. */
void emit_value(struct emitter *emitter, const char *key, json_t *value);
void emit_members(struct emitter *emitter, json_t *object); /* into the open object */
void emit(FILE *out, json_t *root);
void put(json_t *object, const char *key, json_t *value);
void append(json_t *array, json_t *value);

void put_number(json_t *object, const char *key, uint64_t number);
void put_known(json_t *object, const char *key, bool known, json_int_t number); /* or null */
void put_text(json_t *object, const char *key, const char *text);               /* or null */
void put_hash(json_t *object, const char *key, uint64_t hash);                  /* 16 hex digits */
void put_strings(json_t *object, const char *key, const strings *list);

/* A JSON array of convert(&item), for each item of the vector. */
#define MAP(vector, convert)                            \
    ({                                                  \
        json_t *array = json_array();                   \
        for (size_t i = 0; i < (vector).count; i++)     \
            append(array, convert(&(vector).items[i])); \
        array;                                          \
    })

/* Writes a list of `value`, an expression in `i`, for each `i` below `count`. */
#define EMIT_LIST(emitter, key, i, count, value)     \
    do {                                             \
        emit_open(emitter, key, '[');                \
        FOR_WITH_PROGRESS (i, count, "writing " key) \
            emit_value(emitter, NULL, value);        \
        emit_close(emitter, ']');                    \
    } while (0)
