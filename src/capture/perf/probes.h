/*
 * Uprobes and kprobes, defined in tracefs for the length of a recording. The kernel's "uprobe" PMU
 * would need no definition, but an event on it cannot be inherited.
 */
#pragma once

#include "src/plan/plan.h"

/* A zeroed one is empty. */
struct probe_set {
    bool is_open;
    int tracefs;
};

/* Puts the probe's id in the event's attr. */
bool probe_define(struct probe_set *probes, struct planned_event *event, struct problems *problems);

/* Their events must be closed. */
void probes_remove(struct probe_set *probes);
