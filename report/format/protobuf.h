/* As much of the Protocol Buffers wire format as pprof and Perfetto need. */
#pragma once

#include "base/util.h"

/* All zeros is the empty message; free `items` when done. */
typedef VECTOR(uint8_t) message;

void message_number(message *to, unsigned field, uint64_t number);
void message_text(message *to, unsigned field, const char *text);

/* Leaves `part` empty, and ready for another use. */
void message_nest(message *to, unsigned field, message *part);
