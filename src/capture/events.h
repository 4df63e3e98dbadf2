/* A plan's events, opened, with their rings mapped. */
#pragma once

#include "src/capture/plan.h"
#include "src/capture/ring.h"
#include "src/perfdata/records.h"

/* The rings of one CPU or thread. All its events write to them. */
struct channel {
    int fd;  /* of the event that owns the rings: the trace, if there is one */
    int cpu; /* NO_CPU for a thread */
    uint32_t number;
    struct perf_event_mmap_page *control;
    struct ring data;
    struct ring aux;

    /* The drain's memory. */
    struct trailer last_trailer; /* of the newest AUX record */
    uint64_t reported_gap;       /* the stream offset of the newest gap that the file reports */
    uint64_t reported_lost;      /* the sum over the LOST records */
    bool stopped;                /* it awaits a restart */
    bool restarted;              /* by the last drain */
    uint64_t restart_position;
    uint64_t restart_ms;
};

/* One event on one CPU. */
struct descriptor {
    int fd;
    uint64_t id;
    size_t event;   /* its index in the plan */
    size_t channel; /* its index in `channels` */
};

struct event_set {
    struct plan *plan;
    pid_t pid;
    ARRAY_OF(struct descriptor) descriptors;
    ARRAY_OF(struct channel) channels;
    string_list saved; /* for the family to restore, by event; NULL where there is nothing */
};

/*
 * Opens every event on `pid`, disabled. An attr in the plan loses what this kernel is too old for.
 * A software trace gets ids alone. Call events_close() in any case.
 */
bool events_open(struct event_set *set, struct plan *plan, pid_t pid, struct problems *problems);
void events_close(struct event_set *set, struct problems *problems);

/* Starts the events that the command's exec will not. */
void events_enable(const struct event_set *set);
void events_disable(const struct event_set *set);

/* How many records the kernel says it has dropped from a channel's data ring. */
uint64_t events_lost(const struct event_set *set, const struct channel *channel);

struct trace_clock events_clock(const struct event_set *set);
