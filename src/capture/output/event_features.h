/* The feature sections that follow from the plan's events. */
#pragma once

#include "src/perfdata/writer.h"
#include "src/plan/plan.h"

/* Adds GROUP_DESC if there is a group of sampled events, and CLOCKID and CLOCK_DATA for -k. */
void event_features_put(struct feature_sections *sections, const struct plan *plan);
