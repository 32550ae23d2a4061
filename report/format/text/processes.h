/* The text report's row for each process of a merged run. */
#pragma once

#include "wording/typeset.h"

void section_processes(struct typesetter *ts);
