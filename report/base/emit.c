#include "base/emit.h"

#include <inttypes.h>

void put(json_t *object, const char *key, json_t *value)
{
    must(json_object_set_new_nocheck(object, key, value) ? NULL : object);
}

void append(json_t *array, json_t *value)
{
    must(json_array_append_new(array, value) ? NULL : array);
}

void emit(FILE *out, json_t *root)
{
    must(json_dumpf(root, out, JSON_INDENT(2)) ? NULL : root);
    fputc('\n', out);
    json_decref(root);
}

void put_number(json_t *object, const char *key, uint64_t number)
{
    put(object, key, json_integer((json_int_t)number));
}

void put_known(json_t *object, const char *key, bool known, json_int_t number)
{
    put(object, key, known ? json_integer(number) : json_null());
}

void put_text(json_t *object, const char *key, const char *text)
{
    put(object, key, text ? json_string(text) : json_null());
}

void put_hash(json_t *object, const char *key, uint64_t hash)
{
    put(object, key, json_sprintf("%016" PRIx64, hash));
}

static json_t *string_json(char *const *text)
{
    return json_string(*text);
}

void put_strings(json_t *object, const char *key, const strings *list)
{
    put(object, key, MAP(*list, string_json));
}
