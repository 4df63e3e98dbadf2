/* Turns the errno with which the kernel refused an event into a cause and a remedy. */
#pragma once

#include "src/plan/plan.h"

/* All return false. */
bool explain_filter_failure(const struct plan *plan, int error, struct problems *problems);
bool explain_open_failure(const struct planned_event *event, pid_t tid, int cpu, int error,
                          struct problems *problems);
bool explain_map_failure(const struct plan *plan, const struct planned_event *event, bool is_aux,
                         int error, struct problems *problems);
