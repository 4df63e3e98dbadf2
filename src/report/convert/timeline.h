/* A timeline for Perfetto: a track for each thread, and a slice for each call. */
#pragma once

#include "src/flow/flow.h"
#include "src/util/outbuf.h"

struct timeline_options {
    bool by_time;           /* else each of a thread's instructions takes a nanosecond */
    struct call_cost least; /* a call that costs less in either unit is left out */
};

/* Runs the flow. Adds a warning if calls are missing, or are too many for Perfetto. */
void timeline_write(struct flow *flow, const struct call_filter *filter,
                    const struct timeline_options *options, struct outbuf *out,
                    struct problems *problems);
