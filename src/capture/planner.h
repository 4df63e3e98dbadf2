/* The steps of plan_build(), each in a file of its own. */
#pragma once

#include "src/capture/plan.h"

struct planner {
    struct plan *plan;
    const struct request *request;
    const struct record_options *options;
    struct problems *problems;
};

void plan_context(const struct planner *planner, bool per_cpu);
void plan_trace(const struct planner *planner);
void plan_sample(const struct planner *planner, const struct event_request *request);
void plan_buffers(const struct planner *planner);

/* Adds an event on the PMU's online CPUs. `pmu` may be NULL. The pointer lasts until the next. */
struct planned_event *plan_add_event(struct plan *plan, enum event_role role, const struct pmu *pmu,
                                     struct place place);

/* Sets the attr's exclusion bits, from the modifiers, else the scope option, else the default. */
void plan_modifiers(const struct planner *planner, struct planned_event *event,
                    const struct modifiers *modifiers);

/* Gives the event its label if it has one, else "pmu/terms/u" or "name:u". */
void plan_name(struct planned_event *event, const char *name, const setting_list *terms,
               bool with_slashes);
