/* Shows a plan. */
#pragma once

#include "src/plan/plan.h"
#include "src/util/json.h"

void plan_text(const struct plan *plan, struct out *out);

/* Adds the plan's keys to the open object. */
void plan_json(const struct plan *plan, struct json *json);
