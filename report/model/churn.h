/* What is typical of a site, and whether it churns. */
#pragma once

#include "model/model.h"

/* Call these once all captures have been added. */
void site_set_typical(struct site *site); /* its size and lifetime */
void churn_judge(struct site *site);      /* sets `churns` */
