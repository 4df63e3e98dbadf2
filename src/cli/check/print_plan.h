/* Prints a plan as text or as JSON. */
#pragma once

#include "src/plan/plan.h"
#include "src/util/json.h"

void print_plan_text(const struct plan *plan, struct outbuf *out);

/* Adds the plan's keys to the open object. */
void print_plan_json(const struct plan *plan, struct json *json);
