/* Where a release of CPython keeps what we read, in bytes, on a 64-bit machine. A release's layout
 * is fixed from its first final version on.
 *
 * CPython's own _Py_DebugOffsets would not save this table. That struct has another shape in each
 * release, and lacks a code object's first traceable instruction and a string's flags. */
#pragma once

#include <stdint.h>
#include <string.h>

struct python_layout {
    unsigned minor;
    struct {
        uint8_t frame;  /* the innermost; 0 where the C frame has it */
        uint8_t cframe; /* the innermost eval loop's record on the C stack; 0 if there is none */
    } thread;
    struct {
        uint8_t frame, previous;
    } cframe;
    struct {
        uint8_t previous, code, instruction, owner, is_entry;
    } frame;
    struct {
        uint8_t size; /* from 3.11, the instructions follow */
        uint8_t file, name, first_line, lines, first_traceable;
        uint8_t serial; /* co_version in 3.12. Later, it starts again in each interpreter */
    } code;
    struct {
        uint8_t ascii_size, compact_size;
    } string;
    struct {
        uint8_t growth; /* of every object's header. `string` and the enum below leave it out */
        uint8_t copies; /* a code object's array of each thread's own instructions */
        uint8_t copy;   /* a frame's index in that */
    } no_gil;           /* all 0 in a build with the GIL */
};

enum {
    PYTHON_TYPE_BASIC_SIZE = 32,
    PYTHON_LENGTH = 16, /* of a str or a bytes */
    PYTHON_BYTES_DATA = 32,
    PYTHON_STRING_STATE = 32,
};

#define PYTHON_FIELD(type, object, offset) (*(type const *)((const char *)(object) + (offset)))
