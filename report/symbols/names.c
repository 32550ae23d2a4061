#include "symbols/names.h"

#include "base/pattern.h"
#include "base/printable.h"
#include "base/util.h"
#include "shared/capture_format.h"

#include <ctype.h>
#include <libiberty/demangle.h>
#include <setjmp.h>
#include <stdlib.h>
#include <string.h>

/* Back-references let a short symbol stand for an exponentially long name. */
enum {
    MAX_NAME = 1 << 17
};

struct output {
    char text[MAX_NAME];
    size_t length;
    jmp_buf overflow;
};

static void append(const char *piece, size_t length, void *context)
{
    struct output *output = context;
    if (length >= sizeof output->text - output->length)
        longjmp(output->overflow, 1);
    *(char *)mempcpy(output->text + output->length, piece, length) = '\0';
    output->length += length;
}

/* Returns static storage, or NULL. The demangler's own limit, 1,024 bytes of symbol, is too low
 * for Thrust. It allocates nothing, so it is safe to jump out of. */
static const char *demangle(const char *symbol)
{
    static struct output output;
    if (!starts_with(symbol, "_Z") || strlen(symbol) > CAPTURE_MAX_TEXT)
        return NULL;
    output.length = 0;
    if (setjmp(output.overflow))
        return NULL;
    int options = DMGL_PARAMS | DMGL_ANSI | DMGL_NO_RECURSE_LIMIT;
    return cplus_demangle_v3_callback(symbol, options, append, &output) ? output.text : NULL;
}

char *name_demangle(const char *symbol)
{
    static const char *const suffixes[] = {
        "@", ".cold", ".constprop", ".isra", ".part", ".lto_priv", ".llvm", ".localalias",
    };
    char *bare = copy(symbol);
    for (size_t i = 0; i < LENGTH(suffixes); i++) {
        char *suffix = strstr(bare, suffixes[i]);
        if (suffix && suffix != bare)
            *suffix = '\0';
    }
    const char *demangled = demangle(bare);
    char *name = printable(demangled ? demangled : bare);
    free(bare);
    return name;
}

static bool in_identifier(char c)
{
    return isalnum((unsigned char)c) || c == '_';
}

/* Returns what follows the bracketed group that opens at `at`. Inside parentheses, and straight
 * after them, an angle bracket may be an operator. */
static const char *skip_group(const char *at)
{
    int angles = 0, others = 0;
    char previous = '\0';
    do {
        if (strchr("([{", *at))
            others++;
        else if (strchr(")]}", *at))
            others--;
        else if (!others && *at == '<' && previous != ')' && (previous != '<' || at[1] != '('))
            angles++;
        else if (!others && *at == '>')
            angles--;
        previous = *at++;
    } while (*at && (angles > 0 || others > 0));
    return at;
}

/* Returns what follows "operator()", "operator<<", "operator new" or "operator unsigned int". */
static const char *skip_operator(const char *at)
{
    at += strlen("operator");
    if (starts_with(at, "()") || starts_with(at, "[]"))
        return at + 2;
    if (*at == ' ')
        return at + strcspn(at, "(<");
    if (*at == '<')
        return at + strspn(at, "<=>");
    return at + strspn(at, "+-*/%^&|~!=>,");
}

static bool is_noise_namespace(const char *name)
{
    static const char *const noise[] = {
        "^__cxx11$",     "^__1$",      "^__2$",  "^__3$",        "^__4$",
        "^THRUST_*_NS$", "^CUB_*_NS$", "^_V_*0", "^_INTERNAL_*", "^_GLOBAL__N_",
    };
    return pattern_matches_any(noise, LENGTH(noise), name);
}

/* Returns what follows a space and any qualifiers; `at` itself if the space ends a return type. */
static const char *skip_qualifier(const char *at)
{
    static const char *const qualifiers[] = {" const", " volatile", " &&", " &"};
    if (at[1] == '<' || at[1] == '[')
        return at + 1;
    for (size_t i = 0; i < LENGTH(qualifiers); i++) {
        if (starts_with(at, qualifiers[i]) && !in_identifier(at[strlen(qualifiers[i])]))
            return at + strlen(qualifiers[i]);
    }
    return at;
}

/* Cython spells cupy.cuda.memory.alloc as __pyx_f_4cupy_4cuda_6memory_alloc, and may put a serial
 * number before the last part. Returns NULL for any other name. */
static char *python_name(const char *name)
{
    static const char *const prefixes[] = {"^__pyx_f_", "^__pyx_pf_", "^__pyx_pw_"};
    if (!pattern_matches_any(prefixes, LENGTH(prefixes), name))
        return NULL;
    char *result = allocate(strlen(name) + 1, 1), *end = result;
    const char *at = strchr(name + strlen("__pyx_"), '_') + 1, *stop = at + strcspn(at, "(");
    while (isdigit((unsigned char)*at)) {
        char *part;
        size_t length = strtoul(at, &part, 10);
        at = part;
        if (length >= (size_t)(stop - part) || part[length] != '_' || starts_with(part, "__"))
            break;
        end = stpcpy(mempcpy(end, part, length), ".");
        at = part + length + 1;
    }
    memcpy(end, at, stop - at);
    return result;
}

char *name_shorten(const char *name)
{
    char *python = python_name(name);
    if (python)
        return python;
    if (!strpbrk(name, "(<:"))
        return copy(name);
    char *result = allocate(strlen(name) + 1, 1), *end = result, *component = result;
    for (const char *at = name; *at; *end = '\0') {
        if (end == component && starts_with(at, "operator") && !in_identifier(at[8])) {
            const char *next = skip_operator(at);
            /* A lambda has no other method worth naming. */
            if (ends_with(result, "}::") && starts_with(at, "operator()"))
                end -= strlen("::");
            else
                end = mempcpy(end, at, next - at);
            at = next;
        } else if (strchr("<([", *at)) {
            at = skip_group(at);
        } else if (starts_with(at, "{unnamed type")) {
            const char *next = skip_group(at);
            end = mempcpy(end, at, next - at);
            at = next;
        } else if (starts_with(at, "::")) {
            bool drop = end == component || (end > component && is_noise_namespace(component));
            component = end = drop ? component : stpcpy(end, "::");
            at += 2;
        } else if (*at != ' ') {
            *end++ = *at++;
        } else if (skip_qualifier(at) != at) {
            at = skip_qualifier(at);
        } else {
            component = end = result;
            at++;
        }
    }
    char *shortened = copy(*result ? result : name);
    free(result);
    return shortened;
}
