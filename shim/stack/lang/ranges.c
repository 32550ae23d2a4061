#include "stack/lang/ranges.h"

#include "base/bytemap.h"
#include "base/hints.h"
#include "base/lock.h"
#include "record/capture_writer.h"

#include <assert.h>
#include <pthread.h>
#include <stdlib.h>

enum {
    FIRST_ROOM = 8,
    MAX_NESTING = 1024,
    MAX_LABELS = 1024,
};

struct range {
    const void *domain;
    uint32_t reference; /* 0 until an allocation needs it */
    char label[RANGE_LABEL_SIZE];
};

/* Those of all domains, in the order of their opening. The ones past `kept` are only counted. */
static THREAD_LOCAL struct {
    struct range *ranges;
    size_t open;
    unsigned kept, room;
} own;

static struct bytemap *labels;
static pthread_key_t thread_end;
static bool has_thread_end;

static void end_thread(void *unused)
{
    (void)unused;
    free(own.ranges);
    own.ranges = NULL;
    own.open = own.kept = own.room = 0;
}

static void create_key(void)
{
    has_thread_end = pthread_key_create(&thread_end, end_thread) == 0;
}

SLOW static bool grow(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, create_key);
    unsigned room = own.room ? 2 * own.room : FIRST_ROOM;
    if (room > MAX_NESTING || !has_thread_end || pthread_setspecific(thread_end, &own) != 0)
        return false;
    struct range *ranges = realloc(own.ranges, room * sizeof *ranges);
    if (!ranges)
        return false;
    own.ranges = ranges;
    own.room = room;
    return true;
}

bool ranges_any_open(void)
{
    return own.open;
}

char *ranges_push(const void *domain)
{
    if (own.open++ != own.kept || (own.kept == own.room && !grow()))
        return NULL;
    struct range *range = &own.ranges[own.kept++];
    range->domain = domain;
    range->reference = 0;
    return range->label;
}

void ranges_pop(const void *domain)
{
    if (own.open > own.kept) {
        own.open--;
        return;
    }
    unsigned after = own.kept;
    while (after && own.ranges[after - 1].domain != domain)
        after--;
    if (!after)
        return;
    if (after < own.kept)
        memmove(&own.ranges[after - 1], &own.ranges[after],
                (own.kept - after) * sizeof *own.ranges);
    own.open = --own.kept;
}

static uint32_t intern(const char *text)
{
    size_t length = strlen(text);
    struct capture_range *record = bytemap_find(labels, text, length);
    if (!record && HASH_COUNT(labels) >= MAX_LABELS)
        record = bytemap_find(labels, text = RANGE_OTHERS, length = strlen(RANGE_OTHERS));
    if (!record && (record = capture_reserve(CAPTURE_RANGE, sizeof *record + length + 1, false))) {
        memcpy(record->name, text, length);
        capture_commit(record);
        bytemap_add(&labels, text, length, record);
    }
    return capture_reference(record);
}

uint32_t ranges_innermost(void)
{
    assert(lock_held(LOCK_GLOBAL));
    if (own.open > own.kept)
        return intern(RANGE_OTHERS);
    unsigned after = own.kept;
    while (after && !*own.ranges[after - 1].label)
        after--;
    if (!after)
        return 0;
    struct range *range = &own.ranges[after - 1];
    if (!range->reference)
        range->reference = intern(range->label);
    return range->reference;
}
