/* The parts of the JSON report, which docs/json.md describes. The HTML report is made of them too.
 */
#pragma once

#include "base/emit.h"
#include "wording/typeset.h"

/* The members of the root that are small, however large the model is. */
json_t *overview_json(struct typesetter *ts);

json_t *process_json(const struct process *process);
json_t *site_json(const struct site *site); /* without its stack */
json_t *growth_json(struct typesetter *ts, const struct growth *growth);
json_t *group_json(const struct group *group);
json_t *test_json(const struct leaky_test *test);
json_t *kernel_json(const struct kernel *kernel);
json_t *bad_free_json(const struct bad_free *bad); /* without its stack */
json_t *rules_json(const struct model *model);
json_t *finding_json(struct typesetter *ts, const struct finding *finding);
