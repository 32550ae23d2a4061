/* Finds the frames at a return address. A module's file is opened on first use, and each address is
 * looked up once. */
#pragma once

#include "symbols/module.h"

/* Lets libdwfl ask the servers in DEBUGINFOD_URLS. Nothing touches the network otherwise. */
void modules_allow_debuginfod(void);

const struct location *module_locate(struct module *module, uint64_t offset);

/* Whether the binary cannot be read, and the address has no names yet. */
bool module_lacks(struct module *module, uint64_t offset);

/* Takes over frames that were saved in the capture, for an address that the module lacks. */
void module_restore(struct module *module, uint64_t offset, frames list, uint64_t identity);
