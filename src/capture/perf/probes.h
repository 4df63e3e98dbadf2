/*
 * Uprobes and kprobes, defined in tracefs for the duration of a recording. The kernel's "uprobe"
 * PMU would need no definition, but its events cannot be inherited.
 */
#pragma once

#include "src/plan/plan.h"

/* A zeroed set is empty. */
struct probe_set {
    bool is_open;
    int tracefs;
    uint64_t tracepoint_ids[PROBE_RESUME + 1]; /* by enum probe_action */
};

/* Defines the event's probe, and stores its tracepoint ID in `probes`. */
bool probes_define(struct probe_set *probes, const struct planned_event *event,
                   struct problems *problems);

/* `name` is SYSTEM/EVENT. */
bool probes_find_tracepoint(struct probe_set *probes, const char *name, uint64_t *id);

/* The probes' events must have been closed. */
void probes_remove(struct probe_set *probes);

/* Removes the probes that a killed auxcap has left. Call this before probes_define(). */
void probes_remove_stale(void);
