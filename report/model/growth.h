/* Gathers the sites that grow into one finding for each cause. */
#pragma once

#include "model/model.h"

/* Fills the model's `growth`, and sets each site's `grows`. Call it after the rules. */
void growth_find(struct model *model, bool builtin_rules);

/* The bytes of all findings. */
uint64_t growth_total(const struct model *model);
