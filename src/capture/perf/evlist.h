/* A plan's events, opened, with their rings mapped. */
#pragma once

#include "src/capture/perf/mmap.h"
#include "src/util/pid_set.h"
#include "src/plan/plan.h"
#include "src/capture/perf/probes.h"

#define NO_CHANNEL SIZE_MAX

/* One event for one task on one CPU. */
struct descriptor {
    int fd;
    uint64_t id;    /* they rise with the descriptors' order */
    size_t event;   /* its index in the plan */
    size_t channel; /* its index in `channels`; NO_CHANNEL for a probe */
    pid_t tid;
    int cpu;
};

struct event_set {
    struct plan *plan;
    pid_t command; /* 0 if there is none */
    ARRAY_OF(struct descriptor) descriptors;
    channel_list channels;
    channel_list trigger_channels;
    bool met_own_trace; /* a thread had inherited it already */
    struct probe_set probes;
    string_list saved; /* for the family to restore, by event; NULL where there is nothing */
};

/*
 * Opens the events for the plan's target. Only sideband starts at once. An attr in the plan loses
 * what this kernel is too old for. A software trace gets ids alone. Call events_close() in any
 * case.
 */
bool events_open(struct event_set *set, struct plan *plan, pid_t command,
                 struct problems *problems);
void events_close(struct event_set *set, struct problems *problems);

/* Whether some events have to wait until the command's code is in its memory. */
bool events_await_exec(const struct event_set *set);
bool events_open_after_exec(struct event_set *set, struct problems *problems);

/* Starts all but the sideband. Before the exec, it leaves to that the events that it will start. */
void events_enable(const struct event_set *set, bool before_exec);
/* Once more for samples and probes. The drain sees to the trace. */
void events_enable_again(const struct event_set *set);
/* Stops either the sideband or all the others. */
void events_disable(const struct event_set *set, bool sideband);

const struct planned_event *events_find(const struct event_set *set, uint64_t id);
struct trace_clock events_clock(const struct event_set *set);
