/* What is typical of a site, and whether it churns or grows. */
#pragma once

#include "model/model.h"

bool growth_is_steady(const struct capture *capture, const struct capture_site *record);

/* Sets the typical size and lifetime, and `churns`, once all captures are in. */
void churn_judge(struct site *site);
