#include "format/protobuf.h"

#include <stdlib.h>
#include <string.h>

enum wire_type {
    WIRE_VARINT = 0,
    WIRE_BYTES = 2,
};

static void push_varint(message *to, uint64_t number)
{
    for (; number > 0x7f; number >>= 7)
        PUSH(*to, (uint8_t)(number | 0x80));
    PUSH(*to, (uint8_t)number);
}

static void push_bytes(message *to, unsigned field, const uint8_t *bytes, size_t size)
{
    push_varint(to, field << 3 | WIRE_BYTES);
    push_varint(to, size);
    for (size_t i = 0; i < size; i++)
        PUSH(*to, bytes[i]);
}

void message_number(message *to, unsigned field, uint64_t number)
{
    push_varint(to, field << 3 | WIRE_VARINT);
    push_varint(to, number);
}

void message_text(message *to, unsigned field, const char *text)
{
    push_bytes(to, field, (const uint8_t *)text, strlen(text));
}

void message_nest(message *to, unsigned field, message *part)
{
    push_bytes(to, field, part->items, part->count);
    free(part->items);
    *part = (message){0};
}
