/* A code object can die and leave its address to another, and nothing tells us. So an answer is
 * kept with all the bytes that it was worked out from, and is given again only if they are the
 * same: comparing them costs far less than decoding them. In 3.12 each code object has a serial
 * number, which saves reading those bytes. */
#include "stack/lang/python_code.h"

#include "base/hashmap.h"
#include "base/sizes.h"
#include "base/utf8.h"
#include "stack/lang/named.h"

#include <stdlib.h>

#define INLINED __attribute__((always_inline)) static inline

enum {
    MAX_KEPT_BYTES = 8 << 20,
    INSTRUCTION_SIZE = 2,
};

struct span {
    const uint8_t *bytes;
    size_t size;
};

struct string {
    struct span span;
    unsigned width; /* of a character */
};

struct code {
    struct string name, file;
    struct span lines;
    int first_line;
};

struct answer {
    uint32_t reference, offset;
    uint32_t serial; /* of the code object that last matched, or 0 */
    int first_line;
    uint32_t name_size, file_size, lines_size;
    uint8_t name_width, file_width;
    uint8_t bytes[]; /* the name, the file, and the line table as far as it was read */
};

static struct hashmap answers;
static size_t kept_bytes;

static inline struct string read_string(const struct python_layout *layout, const char *object,
                                        size_t growth)
{
    object += growth;
    unsigned state = PYTHON_FIELD(uint16_t, object, PYTHON_STRING_STATE), shift = growth ? 8 : 2;
    unsigned width = state >> shift & 7;
    bool compact = state & 8U << shift, ascii = state & 16U << shift;
    const uint8_t *bytes = (const uint8_t *)object;
    if (compact)
        bytes += ascii ? layout->string.ascii_size : layout->string.compact_size;
    else if (width) /* an instance of a subclass */
        bytes = PYTHON_FIELD(uint8_t *, object, layout->string.compact_size);
    size_t length = PYTHON_FIELD(size_t, object, PYTHON_LENGTH);
    length = smaller(length, NAMED_MAX_TEXT);
    return (struct string){{bytes, length * width}, width};
}

static inline struct code read_code(const struct python_layout *layout, const void *object)
{
    size_t growth = layout->no_gil.growth;
    const uint8_t *lines = PYTHON_FIELD(uint8_t *, object, layout->code.lines) + growth;
    return (struct code){
        read_string(layout, PYTHON_FIELD(void *, object, layout->code.name), growth),
        read_string(layout, PYTHON_FIELD(void *, object, layout->code.file), growth),
        {lines + PYTHON_BYTES_DATA, PYTHON_FIELD(size_t, lines, PYTHON_LENGTH)},
        PYTHON_FIELD(int, object, layout->code.first_line),
    };
}

INLINED uint32_t serial_of(const struct python_layout *layout, const void *object)
{
    return layout->code.serial ? PYTHON_FIELD(uint32_t, object, layout->code.serial) : 0;
}

static void encode(struct string string, char text[NAMED_MAX_TEXT])
{
    const char *end = text + NAMED_MAX_TEXT - 1;
    for (size_t at = 0; at < string.span.size && text < end; at += string.width) {
        uint32_t point = 0;
        memcpy(&point, string.span.bytes + at, string.width);
        char *next = text + 1;
        if (point >= 0xdc80 && point <= 0xdcff) /* a byte of a file name that was not UTF-8 */
            *text = (char)point;
        else if (!(next = utf8_put(text, end, point)))
            break;
        text = next;
    }
    *text = '\0';
}

/* The two decoders return the line or 0, and shorten `table` to what they needed. */

/* 3.10: pairs of a length in bytes and a change of line. */
static int64_t line_from_pairs(struct span *table, int64_t line, uint32_t offset)
{
    for (size_t at = 0, end = 0; at + 2 <= table->size; at += 2) {
        int change = table->bytes[at + 1] - (table->bytes[at + 1] & 0x80) * 2;
        bool has_line = change != INT8_MIN;
        line += has_line ? change : 0;
        end += table->bytes[at];
        if (end > offset) {
            table->size = at + 2;
            return has_line ? line : 0;
        }
    }
    return 0;
}

static int64_t signed_varint(const uint8_t *at, const uint8_t *end)
{
    uint64_t value = 0;
    for (unsigned shift = 0; at < end && shift < 36; shift += 6) {
        value |= (uint64_t)(*at & 0x3f) << shift;
        if (!(*at++ & 0x40))
            break;
    }
    return value & 1 ? -(int64_t)(value >> 1) : (int64_t)(value >> 1);
}

/* From 3.11: only an entry's first byte has its top bit set. It holds a form and a length. */
static int64_t line_from_locations(struct span *table, int64_t line, uint32_t offset)
{
    enum {
        ONE_LINE = 10,
        NO_COLUMNS = 13,
        LONG = 14,
        NO_LOCATION = 15
    };
    const uint8_t *at = table->bytes, *limit = at + table->size;
    for (size_t end = 0; at < limit;) {
        unsigned form = *at >> 3 & 15;
        end += (size_t)((*at & 7) + 1) * INSTRUCTION_SIZE;
        if (form == NO_COLUMNS || form == LONG)
            line += signed_varint(at + 1, limit);
        else if (form >= ONE_LINE && form < NO_COLUMNS)
            line += form - ONE_LINE;
        while (++at < limit && !(*at & 0x80)) {
        }
        if (end > offset) {
            table->size = (size_t)(at - table->bytes);
            return form == NO_LOCATION ? 0 : line;
        }
    }
    return 0;
}

/* Most are a few words, for which calling memcmp costs more than comparing. */
INLINED bool same(const uint8_t *a, const uint8_t *b, size_t size)
{
    if (size > 32)
        return !memcmp(a, b, size);
    if (size >= 16)
        return !memcmp(a, b, 16) && !memcmp(a + size - 16, b + size - 16, 16);
    if (size >= 8)
        return !memcmp(a, b, 8) && !memcmp(a + size - 8, b + size - 8, 8);
    if (size >= 4)
        return !memcmp(a, b, 4) && !memcmp(a + size - 4, b + size - 4, 4);
    return !size || (a[0] == b[0] && a[size / 2] == b[size / 2] && a[size - 1] == b[size - 1]);
}

INLINED bool still_holds(const struct answer *answer, const struct code *code, uint32_t offset)
{
    const uint8_t *file = answer->bytes + answer->name_size, *lines = file + answer->file_size;
    return answer->offset == offset && answer->first_line == code->first_line &&
           answer->name_width == code->name.width && answer->name_size == code->name.span.size &&
           answer->file_width == code->file.width && answer->file_size == code->file.span.size &&
           answer->lines_size <= code->lines.size &&
           same(answer->bytes, code->name.span.bytes, answer->name_size) &&
           same(file, code->file.span.bytes, answer->file_size) &&
           same(lines, code->lines.bytes, answer->lines_size);
}

static void forget_all(void)
{
    for (size_t i = 0; i < answers.size; i++)
        free(answers.slots[i].item);
    hashmap_clear(&answers);
    kept_bytes = 0;
}

static void keep(uint64_t key, const struct code *code, uint32_t offset, uint32_t reference)
{
    struct span name = code->name.span, file = code->file.span, lines = code->lines;
    size_t size = sizeof(struct answer) + name.size + file.size + lines.size;
    if (kept_bytes + size > MAX_KEPT_BYTES)
        forget_all();
    struct answer *answer = hashmap_find(&answers, key);
    if (answer)
        hashmap_remove(&answers, key);
    free(answer);

    answer = malloc(size);
    if (!answer || !hashmap_add(&answers, key, answer)) {
        free(answer);
        return;
    }
    *answer = (struct answer){reference,        offset,           0,
                              code->first_line, name.size,        file.size,
                              lines.size,       code->name.width, code->file.width};
    memcpy(mempcpy(mempcpy(answer->bytes, name.bytes, name.size), file.bytes, file.size),
           lines.bytes, lines.size);
    kept_bytes += size;
}

__attribute__((noinline)) static uint32_t work_out(const struct python_layout *layout, uint64_t key,
                                                   const void *object, uint32_t offset)
{
    static char name[NAMED_MAX_TEXT], file[NAMED_MAX_TEXT];
    struct code code = read_code(layout, object);
    encode(code.name, name);
    encode(code.file, file);
    int64_t line = layout->minor == 10 ? line_from_pairs(&code.lines, code.first_line, offset)
                                       : line_from_locations(&code.lines, code.first_line, offset);
    bool known = line > 0 && line <= INT32_MAX;
    uint32_t reference = named_frame(CAPTURE_PYTHON, name, file, known ? (uint32_t)line : 0,
                                     code.first_line > 0 ? (uint32_t)code.first_line : 0);
    if (reference && known)
        keep(key, &code, offset, reference);
    return reference;
}

__attribute__((noinline)) static uint32_t compare(const struct python_layout *layout, uint64_t key,
                                                  struct answer *answer, const void *object,
                                                  uint32_t offset)
{
    struct code code = read_code(layout, object);
    if (!answer || !still_holds(answer, &code, offset))
        return work_out(layout, key, object, offset);
    answer->serial = serial_of(layout, object);
    return answer->reference;
}

uint32_t python_code_frame(const struct python_layout *layout, const void *object, uint32_t offset)
{
    uint64_t key = (uintptr_t)object + ((uint64_t)offset << 40);
    struct answer *answer = hashmap_find(&answers, key);
    if (answer && answer->serial && answer->serial == serial_of(layout, object) &&
        answer->offset == offset)
        return answer->reference;
    return compare(layout, key, answer, object, offset);
}
