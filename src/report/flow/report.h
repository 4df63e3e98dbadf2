/* Shows a profile: the table of functions, or the call tree. */
#pragma once

#include "src/flow/flow.h"
#include "src/report/flow/profile.h"
#include "src/util/json.h"

struct report {
    const struct profile *profile; /* sorted */
    const char *unit; /* what call_cost.instructions counts: "instructions" or "samples" */
    bool has_time;
    bool has_periods; /* call_cost.time is the sum of the samples' periods, which weigh them */
    bool has_calls;
    bool with_lines; /* where each function starts in its source */
    uint32_t depth;  /* of the tree; 0 for no limit */
    uint64_t rows;   /* of the text; 0 for no limit */
};

/* The tree if the profile has one, else the functions. */
void report_text(const struct report *report, struct outbuf *out);

/* Adds "functions", and "tree" if the profile has one, to the open object. */
void report_json(const struct report *report, struct json *json);

/* The same two for what a flow's report says before its table. */
void report_flow_text(const struct flow *flow, const struct profile *profile, struct outbuf *out);
void report_flow_json(const struct flow *flow, const struct profile *profile, struct json *json);
