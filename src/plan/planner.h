/* The steps of plan_build(), each in a file of its own. */
#pragma once

#include "src/plan/plan.h"

struct planner {
    struct plan *plan;
    const struct request *request;
    const struct record_options *options;
    struct problems *problems;
};

void plan_context(const struct planner *planner, bool per_cpu);
void plan_target(const struct planner *planner);
void plan_trace(const struct planner *planner);
void plan_sample(const struct planner *planner, const struct event_request *request);
void plan_mode(const struct planner *planner);
void plan_filters(const struct planner *planner);
void plan_probes(const struct planner *planner);
void plan_buffers(const struct planner *planner);
/* What depends on the rings' sizes. */
void plan_mode_sizes(const struct planner *planner);

enum trace_mode asked_mode(const struct record_options *options);
/* Refuses a target that the chosen family cannot follow. */
void check_target(const struct planner *planner);
/* Reports an option that needs a trace, unless `capable`; `reason` follows the family's name. */
bool require_family(const struct planner *planner, struct place place, const char *key,
                    bool capable, const char *reason);
/* For looking up what an option names. */
struct locator planner_locator(const struct planner *planner, struct place place, const char *key);

/* Adds an event on the PMU's online CPUs. `pmu` may be NULL. The pointer lasts until the next. */
struct planned_event *plan_add_event(struct plan *plan, enum event_role role, const struct pmu *pmu,
                                     struct place place);

/* Sets the attr's exclusion bits, from the modifiers, else the scope option, else the default. */
void plan_modifiers(const struct planner *planner, struct planned_event *event,
                    const struct modifiers *modifiers);

/* Gives the event its label if it has one, else "pmu/terms/u" or "name:u". */
void plan_name(struct planned_event *event, const char *name, const setting_list *terms,
               bool with_slashes);
