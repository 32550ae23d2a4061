/* What is typical of a site, and whether it churns or grows. */
#pragma once

#include "model/model.h"

bool growth_is_steady(const struct capture *capture, const struct capture_site *record);

/* Call these once all captures have been added. */
void site_set_typical(struct site *site); /* its size and lifetime */
void churn_judge(struct site *site);      /* sets `churns` */
