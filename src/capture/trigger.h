/* Reads what the probes of --snapshot-on report, and decides whether a snapshot is due. */
#pragma once

#include "src/capture/perf/evlist.h"

struct probe_hit {
    uint64_t time;
    pid_t tid;
    enum probe_action action;
};

/* A zeroed one with its `events` is ready. */
struct trigger {
    const struct event_set *events;
    ARRAY_OF(struct probe_hit) unread;
    ARRAY_OF(struct probe_hit) calls; /* that have not returned, oldest first */
    bool has_lost_hits;
};

bool trigger_has_fired(struct trigger *trigger);
void trigger_free(struct trigger *trigger);
