/* The numbers and layouts here are NVTX's binary interface, which its headers promise to keep. */
#include "stack/lang/nvtx.h"

#include "base/bytemap.h"
#include "base/utf8.h"
#include "stack/lang/ranges.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <wchar.h>

enum {
    NO_PUSH_POP_TRACKING = -2, /* what a push or a pop returns without a tool */
    CALLBACKS_TABLE = 1,
    CORE = 1,
    CORE2 = 5,
    MAX_NAMES = 1 << 14,
    MAX_PROBES = 64,
};

struct attributes {
    uint16_t version, size;
    uint32_t category_and_colour[3], payload[4];
    enum {
        ASCII = 1,
        WIDE,
        REGISTERED
    } message_type;
    const void *message;
};

struct callbacks {
    size_t size;
    int (*function_table)(int module, void ****slots, unsigned *count);
};

/* The names of domains and the registered strings. A handle is an index plus one. There is no lock
 * for a fork to leave held. */
static char *_Atomic names[MAX_NAMES];

static void copy_text(char *label, const char *text)
{
    size_t length = text ? strnlen(text, RANGE_LABEL_SIZE) : 0;
    if (length == RANGE_LABEL_SIZE) { /* cut between characters */
        while (--length && (text[length] & 0xc0) == 0x80) {
        }
    }
    if (length)
        memcpy(label, text, length);
    label[length] = '\0';
}

static void copy_wide(char *label, const wchar_t *text)
{
    const char *end = label + RANGE_LABEL_SIZE - 1;
    for (char *next; text && *text && (next = utf8_put(label, end, (uint32_t)*text)); text++)
        label = next;
    *label = '\0';
}

static const void *handle_of(const char *name)
{
    size_t home = bytemap_hash(name, strlen(name));
    for (size_t i = 0; i < MAX_PROBES; i++) {
        size_t at = (home + i) % MAX_NAMES;
        char *held = names[at], *copy = held ? NULL : strdup(name);
        if (copy && atomic_compare_exchange_strong(&names[at], &held, copy))
            return (const void *)(at + 1);
        free(copy);
        if (held && !strcmp(held, name))
            return (const void *)(at + 1);
    }
    return (const void *)(MAX_NAMES + 1);
}

static const char *name_of(const void *handle)
{
    size_t at = (uintptr_t)handle - 1;
    return at < MAX_NAMES ? names[at] : handle ? RANGE_OTHERS : NULL;
}

static const void *create_domain(const char *text)
{
    char name[RANGE_LABEL_SIZE];
    copy_text(name, text);
    return handle_of(name);
}

static const void *create_domain_wide(const wchar_t *text)
{
    char name[RANGE_LABEL_SIZE];
    copy_wide(name, text);
    return handle_of(name);
}

static const void *register_string(const void *domain, const char *text)
{
    (void)domain;
    return create_domain(text);
}

static const void *register_wide(const void *domain, const wchar_t *text)
{
    (void)domain;
    return create_domain_wide(text);
}

static int push_in_domain(const void *domain, const struct attributes *attributes)
{
    char *label = ranges_push(domain);
    if (!label)
        return NO_PUSH_POP_TRACKING;
    unsigned type =
        attributes && attributes->size >= sizeof *attributes ? attributes->message_type : 0;
    if (type == WIDE)
        copy_wide(label, attributes->message);
    else if (type == REGISTERED)
        copy_text(label, name_of(attributes->message));
    else
        copy_text(label, type == ASCII ? attributes->message : NULL);
    return NO_PUSH_POP_TRACKING;
}

static int push(const struct attributes *attributes)
{
    return push_in_domain(NULL, attributes);
}

static int push_text(const char *text)
{
    return push(&(struct attributes){
        .size = sizeof(struct attributes), .message_type = ASCII, .message = text});
}

static int push_wide(const wchar_t *text)
{
    return push(&(struct attributes){
        .size = sizeof(struct attributes), .message_type = WIDE, .message = text});
}

static int pop_in_domain(const void *domain)
{
    ranges_pop(domain);
    return NO_PUSH_POP_TRACKING;
}

static int pop(void)
{
    return pop_in_domain(NULL);
}

/* NVTX turns every call that is not listed into nothing. */
static const struct {
    int module;
    unsigned id;
    void *function;
} handlers[] = {
    {CORE, 8, push},
    {CORE, 9, push_text},
    {CORE, 10, push_wide},
    {CORE, 11, pop},
    {CORE2, 4, push_in_domain},
    {CORE2, 5, pop_in_domain},
    {CORE2, 10, register_string},
    {CORE2, 11, register_wide},
    {CORE2, 12, create_domain},
    {CORE2, 13, create_domain_wide},
};

int nvtx_attach(const void *(*export_table)(unsigned id))
{
    const struct callbacks *callbacks = export_table(CALLBACKS_TABLE);
    for (size_t i = 0; callbacks && i < sizeof handlers / sizeof *handlers; i++) {
        void ***slots;
        unsigned count;
        if (callbacks->function_table(handlers[i].module, &slots, &count) &&
            handlers[i].id < count && slots[handlers[i].id])
            *slots[handlers[i].id] = handlers[i].function;
    }
    return 1;
}
