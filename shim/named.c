#include "named.h"

#include "books.h"
#include "capture.h"
#include "table.h"

#include <assert.h>
#include <stdlib.h>

/* The key is all of the record after its prefix. */
struct named {
    UT_hash_handle hh;
    uint32_t reference;
};

static struct named *known;

static uint32_t add(const struct capture_named_frame *draft, size_t size)
{
    struct capture_named_frame *record = capture_reserve(CAPTURE_NAMED_FRAME, size, false);
    if (!record)
        return 0;
    size_t key_size = size - sizeof record->record;
    memcpy(&record->record + 1, &draft->record + 1, key_size);
    struct named *named = calloc(1, sizeof *named);
    if (named)
        HASH_ADD_KEYPTR(hh, known, &record->record + 1, key_size, named);
    capture_commit(record);
    if (named && HASH_ADDED(named))
        named->reference = capture_reference(record);
    else
        free(named);
    return capture_reference(record);
}

static char *append(char *to, const char *text)
{
    to = mempcpy(to, text, strnlen(text, NAMED_MAX_TEXT - 1));
    *to = '\0';
    return to + 1;
}

uint32_t named_frame(enum capture_language language, const char *function, const char *file,
                     uint32_t line, uint32_t first_line)
{
    assert(books_held());
    static union {
        struct capture_named_frame frame;
        char bytes[sizeof(struct capture_named_frame) + 2 * (size_t)NAMED_MAX_TEXT];
    } draft;
    draft.frame.language = language;
    draft.frame.line = line;
    draft.frame.first_line = first_line;
    char *text = draft.bytes + offsetof(struct capture_named_frame, text);
    size_t size = (size_t)(append(append(text, function), file) - draft.bytes);

    struct named *named;
    HASH_FIND(hh, known, &draft.frame.record + 1, size - sizeof draft.frame.record, named);
    return named ? named->reference : add(&draft.frame, size);
}
