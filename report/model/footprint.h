/* All the device memory that a process had, and the calls at which the driver took part of it. */
#pragma once

#include "model/model.h"

/* `sites` has the model's site, or NULL, for each of the capture's. */
void account_read(struct account *account, const struct capture *capture,
                  struct site *const *sites);

/* Those that were known on its device when the capture's first allocation failed. */
takers takers_at_failure(const struct capture *capture, struct site *const *sites);
