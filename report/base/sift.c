#include "base/sift.h"

#include "base/printable.h"
#include "base/progress.h"
#include "base/util.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum {
    MAX_HELD_BYTES = 256 << 20,
    CHUNK_BYTES = 1 << 16,
};

/* The text is always the start of the file, with some objects emptied of all but their line ends.
 * So wherever sifting stops, jansson finds the first mistake in it, and at the right line. */
struct sifter {
    const struct sieve *sieve;
    struct {
        char *items;
        size_t count;
    } text;              /* with room for a chunk more */
    size_t depth;        /* brackets that are open */
    size_t emptying;     /* the depth inside the object that is being emptied, or 0 */
    size_t object_start; /* in the text, of the wanted object that is open; or 0 */
    size_t string_start; /* of the last string that stood in the root itself */
    json_t *key;         /* of the root's current member */
    bool in_string, is_escaped;
};

static const char *current_key(const struct sifter *sifter)
{
    return sifter->key ? json_string_value(sifter->key) : "";
}

static void read_key(struct sifter *sifter)
{
    json_decref(sifter->key);
    sifter->key = json_loadb(sifter->text.items + sifter->string_start,
                             sifter->text.count - sifter->string_start, JSON_DECODE_ANY, NULL);
    if (!json_is_string(sifter->key)) {
        json_decref(sifter->key);
        sifter->key = NULL;
    }
}

static void open_object(struct sifter *sifter)
{
    const struct sieve *sieve = sifter->sieve;
    if (sifter->depth == sieve->depth &&
        (!sieve->wants || sieve->wants(sieve->context, current_key(sifter))))
        sifter->object_start = sifter->text.count;
    else if (sifter->depth >= sieve->depth)
        sifter->emptying = sifter->depth + 1;
}

/* Returns false if the object is not JSON. */
static bool hand_over(struct sifter *sifter)
{
    char *start = sifter->text.items + sifter->object_start, *kept = start + 1;
    size_t size = sifter->text.count - sifter->object_start;
    json_t *object = json_loadb(start, size, JSON_REJECT_DUPLICATES, NULL);
    if (!object)
        return false;
    sifter->sieve->take(sifter->sieve->context, current_key(sifter), object);
    json_decref(object);
    for (size_t i = 1; i < size; i++) {
        if (start[i] == '\n')
            *kept++ = '\n';
    }
    *kept++ = '}';
    sifter->text.count = kept - sifter->text.items;
    sifter->object_start = 0;
    return true;
}

/* Follows the strings and brackets, before `byte` joins the text. */
static void track(struct sifter *sifter, char byte)
{
    if (sifter->in_string) {
        sifter->in_string = sifter->is_escaped || byte != '"';
        sifter->is_escaped = !sifter->is_escaped && byte == '\\';
    } else if (byte == '"') {
        sifter->in_string = true;
        if (sifter->depth == 1)
            sifter->string_start = sifter->text.count;
    } else if (byte == ':' && sifter->depth == 1 && sifter->string_start) {
        read_key(sifter);
        sifter->string_start = 0;
    } else if (byte == '{' || byte == '[') {
        if (byte == '{' && !sifter->emptying)
            open_object(sifter);
        sifter->depth++;
    } else if ((byte == '}' || byte == ']') && sifter->depth) {
        if (sifter->depth-- == sifter->emptying)
            sifter->emptying = 0;
    }
}

/* Returns false at a sure sign that the file is not JSON. */
static bool feed(struct sifter *sifter, const char *bytes, size_t size)
{
    sifter->text.items = must(realloc(sifter->text.items, sifter->text.count + CHUNK_BYTES));
    for (size_t i = 0; i < size; i++) {
        bool was_emptying = sifter->emptying;
        track(sifter, bytes[i]);
        if (was_emptying && sifter->emptying && bytes[i] != '\n' && bytes[i])
            continue;
        sifter->text.items[sifter->text.count++] = bytes[i];
        bool closes = sifter->object_start && sifter->depth == sifter->sieve->depth;
        if (!bytes[i] || (closes && !hand_over(sifter)))
            return false;
    }
    return true;
}

static void feed_file(struct sifter *sifter, FILE *file)
{
    struct stat status;
    struct progress progress = {"reading JSON", fstat(fileno(file), &status) ? 0 : status.st_size};
    size_t limit = sifter->sieve->size ? sifter->sieve->size : SIZE_MAX;
    char chunk[CHUNK_BYTES];
    progress_begin(&progress);
    for (size_t done = 0, size; sifter->text.count <= MAX_HELD_BYTES; done += size) {
        size = fread(chunk, 1, limit - done < sizeof chunk ? limit - done : sizeof chunk, file);
        size_t mark = !done && size >= 3 && !memcmp(chunk, "\xef\xbb\xbf", 3) ? 3 : 0;
        if (!size || !feed(sifter, chunk + mark, size - mark))
            break;
        progress_at(&progress, done);
    }
    progress_end(&progress);
}

/* The parser stops just after the first thing that it cannot take. */
static const char *syntax_hint(const char *text, const json_error_t *error)
{
    if (error->position < 1)
        return "";
    const char *last = text + error->position - 1, *before = last;
    while (before > text && isspace((unsigned char)*--before))
        continue;
    if (*last == '/' || *last == '#')
        return "; JSON has no comments, but an entry may have a \"reason\" key";
    if ((*last == ']' || *last == '}') && *before == ',')
        return "; remove the comma before it";
    return "";
}

static json_t *parse_outline(const char *text, size_t size, char **problem)
{
    json_error_t error;
    if (memchr(text, 0, size)) {
        *problem = copy("not UTF-8 text; if it is UTF-16, save it as UTF-8");
        return NULL;
    }
    json_t *root = json_loadb(text, size, JSON_REJECT_DUPLICATES, &error);
    if (root)
        return root;
    if (json_error_code(&error) == json_error_invalid_utf8)
        *problem = compose("line %d is not UTF-8 text; save the file as UTF-8", error.line);
    else
        *problem = printable_take(compose("not JSON at line %d: %s%s", error.line, error.text,
                                          syntax_hint(text, &error)));
    return NULL;
}

json_t *sift(FILE *file, const struct sieve *sieve, char **problem)
{
    struct sifter sifter = {.sieve = sieve};
    json_t *root = NULL;
    feed_file(&sifter, file);
    if (ferror(file))
        *problem = copy(strerror(errno));
    else if (sifter.text.count > MAX_HELD_BYTES)
        *problem = compose("apart from its entries, the limit is %d MiB", MAX_HELD_BYTES >> 20);
    else
        root =
            parse_outline(sifter.text.items ? sifter.text.items : "", sifter.text.count, problem);
    json_decref(sifter.key);
    free(sifter.text.items);
    return root;
}
