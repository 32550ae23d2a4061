/* Helpers for building JSON with jansson. Text must be printable. */
#pragma once

#include "base/util.h"

#include <jansson.h>
#include <stdio.h>

/* These take over the value's reference. */
void put(json_t *object, const char *key, json_t *value);
void append(json_t *array, json_t *value);
void emit(FILE *out, json_t *root);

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
