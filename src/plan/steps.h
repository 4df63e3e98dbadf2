/* The steps of plan_build(), in the order in which they run. No step calls another. */
#pragma once

#include "src/plan/planner.h"

/* target.c: the tasks and CPUs to trace. */
void planner_choose_target(const struct planner *planner);

/*
 * trace.c: the family, and a trace event for each of its PMUs. Returns false if the machine has
 * none of the traces, and the profile's fallback applies.
 */
bool planner_add_trace(const struct planner *planner);

/* sample.c: the first of the profile's fallback events that the machine has. */
void planner_add_fallback(const struct planner *planner);

/* sample.c: a sampled event, which on a hybrid CPU becomes an event for each core PMU. */
void planner_add_sample(const struct planner *planner, const struct event_request *request);

/* target.c: refuses a target that the family cannot follow. */
void planner_check_target(const struct planner *planner);

/* mode.c: snapshots, AUX sampling, aux-action, --kcore and --control. */
void planner_check_mode(const struct planner *planner);

/* groups.c: the groups of sampled events, and aux-output. */
void planner_form_groups(const struct planner *planner);

/* filter.c: the address filters. */
void planner_add_filters(const struct planner *planner);

/* sideband.c: the dummy events. */
void planner_add_sideband(const struct planner *planner);

/* probe.c: the uprobes, kprobes and breakpoints. */
void planner_add_probes(const struct planner *planner);

/* attr.c: the attr fields that depend on all the events. */
void planner_finish_attrs(const struct planner *planner);

/* buffers.c: the number and sizes of the rings. */
void planner_size_buffers(const struct planner *planner);

/* mode.c: checks the size of a snapshot or an AUX sample against the rings. */
void planner_check_mode_sizes(const struct planner *planner);
