/* The verdict and the gate's findings, in words that every format shares. */
#pragma once

#include "wording/typeset.h"

extern const char *const finding_names[FINDING_TYPES]; /* "leak", "bad-free" */

/* The report's last line, without "gpushim: ". Sets the colour that suits it. */
const char *verdict_line(struct typesetter *ts, const char **colour);

/* One sentence, without its capital and full stop. */
const char *verdict_on_finding(struct typesetter *ts, const struct finding *finding);

/* How the command failed, and why the record proves nothing. Each is NULL if all is well. */
const char *verdict_on_command(struct typesetter *ts);
const char *verdict_on_record(struct typesetter *ts);
