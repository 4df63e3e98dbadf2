/* The attr of a sampled event. Only sample.c includes this. */
#pragma once

#include "src/plan/planner.h"

/* Sets the scope, the rate, the precision and the sample's fields. The terms have been applied. */
void sample_attr_fill(const struct planner *planner, struct planned_event *event,
                      const struct modifiers *modifiers);
