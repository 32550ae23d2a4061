/* The binaries that captures refer to, each with a table of the return addresses seen in it. */
#pragma once

#include "base/table.h"
#include "shared/capture_format.h"
#include "symbols/frame.h"

#include <elfutils/libdwfl.h>

struct location {
    uint64_t offset;
    frames frames;     /* at least one; inlined ones first */
    uint64_t identity; /* see identity.h; 0 for libc, which does not count */
    UT_hash_handle hh;
};

struct module {
    char *path;          /* printable; empty for generated code */
    const char *name;    /* its last component */
    const char *problem; /* why it gives no names; completes "NAME ..." */
    uint64_t name_hash;

    char *key, *file;
    uint8_t build_id[sizeof((struct capture_module *)0)->build_id], build_id_size;
    bool opened;
    bool unnamed;           /* some frame has no names, because of `problem` */
    const char *debug_file; /* from the search path, until libdwfl has asked for it */
    Dwfl *dwfl;
    Elf *elf;
    struct symbols *symbols; /* NULL with a problem */
    struct units *units;     /* NULL without DWARF */
    Dwarf_Addr dwarf_bias;
    struct location *locations;
    UT_hash_handle hh;
};

/* Finds or adds the module with that key, and takes over `key`. Returns true for a new one, which
 * has only its path and name set. */
bool modules_add(struct module **table, char *key, const char *file, struct module **found);

/* Finds or adds the module of a record, or for NULL the one of generated code. */
struct module *modules_get(struct module **table, const struct capture_module *record,
                           uint64_t run_start_ns);
void modules_free(struct module **table);

/* Sets the frame's `module`, `offset` and `place`. */
void module_place(const struct module *module, uint64_t offset, struct frame *frame);

bool module_has_id(const struct module *module, const void *id, size_t size);
