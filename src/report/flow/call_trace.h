/* Lists a flow's calls, or its taken branches, in the order in which they happened. */
#pragma once

#include "src/flow/flow.h"
#include "src/util/outbuf.h"

enum { CALL_TRACE_LAST_LIMIT = 1000000 };

struct call_trace_options {
    bool branches;
    uint64_t last;   /* only each thread's last calls or branches; 0 for all */
    bool with_lines; /* the source line of each call site or branch */
    bool json;
};

void call_trace_write(struct flow *flow, const struct call_filter *filter,
                      const struct call_trace_options *options, struct outbuf *out);
