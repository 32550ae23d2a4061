#include "stack/lang/named.h"

#include "base/bytemap.h"
#include "base/lock.h"
#include "record/capture_writer.h"

#include <assert.h>

/* The key is all of the record after its prefix. */
static struct bytemap *known;

static char *append(char *to, const char *text)
{
    to = mempcpy(to, text, strnlen(text, NAMED_MAX_TEXT - 1));
    *to = '\0';
    return to + 1;
}

uint32_t named_frame(enum capture_language language, const char *function, const char *file,
                     uint32_t line, uint32_t first_line)
{
    assert(lock_held(LOCK_GLOBAL));
    static union {
        struct capture_named_frame frame;
        char bytes[sizeof(struct capture_named_frame) + 2 * (size_t)NAMED_MAX_TEXT];
    } draft;
    draft.frame.language = language;
    draft.frame.line = line;
    draft.frame.first_line = first_line;
    char *text = draft.bytes + offsetof(struct capture_named_frame, text);
    size_t size = (size_t)(append(append(text, function), file) - draft.bytes);

    const void *key = &draft.frame.record + 1;
    size_t key_size = size - sizeof draft.frame.record;
    struct capture_record *record = bytemap_find(known, key, key_size);
    if (!record && (record = capture_reserve(CAPTURE_NAMED_FRAME, size, false))) {
        memcpy(record + 1, key, key_size);
        capture_commit(record);
        bytemap_add(&known, key, key_size, record);
    }
    return capture_reference(record);
}
