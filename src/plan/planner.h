/* The state and the helpers that the steps of plan_build() share. Only src/plan includes this. */
#pragma once

#include "src/plan/plan.h"

struct planner {
    struct plan *plan;
    const struct request *request;
    const struct record_options *options;
    struct problems *problems;
};

/* The option that asks for snapshots or implies them; NO_LOCATION if no option does. */
struct source_location planner_snapshot_location(const struct record_options *options);
/* The option or term that asks for AUX sampling; NO_LOCATION if none does. */
struct source_location planner_aux_sample_location(const struct request *request);
enum trace_mode planner_trace_mode(const struct planner *planner);

/* Sets the plan's trace_context, for per-CPU or per-thread buffers. */
void planner_set_context(const struct planner *planner, bool per_cpu);

/*
 * For the option `key`, which needs a trace whose family is `capable`. Otherwise this reports an
 * error, in which `reason` follows the family's name, and returns false.
 */
bool planner_require_family(const struct planner *planner, struct source_location location,
                            const char *key, bool capable, const char *reason);

/* A resolver for the functions and files that the option `key` names. */
struct resolver planner_resolver(const struct planner *planner, struct source_location location,
                                 const char *key);

/* Removes the CPUs that are not in `cpus` from the event. */
void planner_restrict_cpus(struct event_config *config, const struct cpuset *cpus);

/*
 * Adds an event on the PMU's online CPUs. `pmu` is NULL for a software event. The pointer is valid
 * until the next event is added.
 */
struct planned_event *planner_add_event(struct plan *plan, enum event_role role,
                                        const struct pmu *pmu, struct source_location location);

/* Sets the attr's exclude_* bits from the modifiers, else the scope option, else the default. */
void planner_apply_modifiers(const struct planner *planner, struct planned_event *event,
                             const struct modifiers *modifiers);

/* Reports an error unless the user may trace the kernel, which `what` requires. */
void planner_require_perfmon(const struct planner *planner, struct source_location location,
                             const char *term, const char *what);

/* Names the event after its name= term or, without that term, as "pmu/terms/u" or "name:u". */
void planner_name_event(struct planned_event *event, const char *name, const setting_list *terms,
                        bool with_slashes);
