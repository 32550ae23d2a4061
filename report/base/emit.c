#include "base/emit.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* A report has millions of frames, and jansson's own writer takes several times as long. */

enum {
    INDENTED_LEVELS = 4
};

static void *allocate_for_jansson(size_t size)
{
    return must(malloc(size));
}

/* jansson would report a lack of memory as a syntax error, or drop a value. */
__attribute__((constructor)) static void watch_jansson(void)
{
    json_set_alloc_funcs(allocate_for_jansson, free);
}

static void write_string(const struct emitter *emitter, const char *text)
{
    FILE *out = emitter->out;
    putc_unlocked('"', out);
    for (; *text; text++) {
        if ((unsigned char)*text < ' ' || (*text == '<' && emitter->is_packed)) {
            fprintf(out, "\\u%04x", *text);
            continue;
        }
        if (*text == '"' || *text == '\\')
            putc_unlocked('\\', out);
        putc_unlocked(*text, out);
    }
    putc_unlocked('"', out);
}

static bool is_indented(const struct emitter *emitter)
{
    return !emitter->is_packed && emitter->depth <= INDENTED_LEVELS;
}

static void new_line(const struct emitter *emitter, unsigned level)
{
    fwrite_unlocked("\n        ", 1, 1 + 2 * level, emitter->out);
}

static void begin_value(struct emitter *emitter, const char *key)
{
    if (emitter->follows)
        putc_unlocked(',', emitter->out);
    if (emitter->depth && is_indented(emitter))
        new_line(emitter, emitter->depth);
    emitter->follows = true;
    if (!key)
        return;
    write_string(emitter, key);
    putc_unlocked(':', emitter->out);
    if (is_indented(emitter))
        putc_unlocked(' ', emitter->out);
}

void emit_open(struct emitter *emitter, const char *key, char bracket)
{
    begin_value(emitter, key);
    putc_unlocked(bracket, emitter->out);
    emitter->depth++;
    emitter->follows = false;
}

void emit_close(struct emitter *emitter, char bracket)
{
    if (emitter->follows && is_indented(emitter))
        new_line(emitter, emitter->depth - 1);
    putc_unlocked(bracket, emitter->out);
    emitter->follows = true;
    if (!--emitter->depth && !emitter->is_packed)
        putc_unlocked('\n', emitter->out);
}

void emit_encoded(struct emitter *emitter, const char *key, const char *json)
{
    begin_value(emitter, key);
    fputs_unlocked(json, emitter->out);
}

static void write_scalar(const struct emitter *emitter, const json_t *value)
{
    if (json_is_string(value))
        write_string(emitter, json_string_value(value));
    else if (json_is_integer(value))
        fprintf(emitter->out, "%" JSON_INTEGER_FORMAT, json_integer_value(value));
    else if (json_is_boolean(value))
        fputs_unlocked(json_is_true(value) ? "true" : "false", emitter->out);
    else if (json_is_null(value))
        fputs_unlocked("null", emitter->out);
    else
        json_dumpf(value, emitter->out, JSON_ENCODE_ANY);
}

/* NOLINTNEXTLINE(misc-no-recursion): as deep as the code that built the value */
static void write_value(struct emitter *emitter, const char *key, json_t *value)
{
    if (json_is_object(value)) {
        emit_open(emitter, key, '{');
        for (void *at = json_object_iter(value); at; at = json_object_iter_next(value, at))
            write_value(emitter, json_object_iter_key(at), json_object_iter_value(at));
        emit_close(emitter, '}');
    } else if (json_is_array(value)) {
        emit_open(emitter, key, '[');
        for (size_t i = 0; i < json_array_size(value); i++)
            write_value(emitter, NULL, json_array_get(value, i));
        emit_close(emitter, ']');
    } else {
        begin_value(emitter, key);
        write_scalar(emitter, value);
    }
}

void emit_value(struct emitter *emitter, const char *key, json_t *value)
{
    write_value(emitter, key, must(value));
    json_decref(value);
}

void emit_members(struct emitter *emitter, json_t *object)
{
    for (void *at = json_object_iter(object); at; at = json_object_iter_next(object, at))
        write_value(emitter, json_object_iter_key(at), json_object_iter_value(at));
    json_decref(object);
}

void emit(FILE *out, json_t *root)
{
    emit_value(&(struct emitter){.out = out}, NULL, root);
}

void put(json_t *object, const char *key, json_t *value)
{
    must(json_object_set_new_nocheck(object, key, value) ? NULL : object);
}

void append(json_t *array, json_t *value)
{
    must(json_array_append_new(array, value) ? NULL : array);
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
