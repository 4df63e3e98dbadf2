/* Turns the errno with which the kernel refused an event into a cause and a remedy. */
#pragma once

#include "src/plan/plan.h"

/* Each function adds an error to `problems`, and returns false. */
bool open_error_report_filter(const struct plan *plan, int error, struct problems *problems);
bool open_error_report_event(const struct planned_event *event, pid_t tid, int cpu, int error,
                             struct problems *problems);
bool open_error_report_mmap(const struct plan *plan, const struct planned_event *event, bool is_aux,
                            int error, struct problems *problems);
