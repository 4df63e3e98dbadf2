/* Reconstructs what a recording's threads ran. docs/flow.md has the design. */
#pragma once

#include "src/flow/callers.h"
#include "src/flow/calls.h"
#include "src/flow/gaps.h"
#include "src/flow/stream.h"
#include "src/util/pool.h"

/* What a run found, within its filter. */
struct flow_totals {
    uint64_t instructions;
    uint64_t threads;        /* that ran those instructions */
    uint64_t calls_too_deep; /* made at the limit of a stack, so that their callers are missing */
    struct gap_counts gaps;
    bool has_selected_thread;  /* a thread ran that the filter's threads and CPUs select */
    bool has_function;         /* the filter's function ran */
    bool function_is_resolver; /* an IFUNC resolver of that name ran */
};

struct flow {
    struct flow_source source;
    bool has_real_time; /* precise enough for the durations of calls */
    unsigned byte_cost; /* the CPU time for a byte of trace, relative to Intel PT */
    struct flow_totals totals;

    /* The rest is private. */
    const struct flow_format *format;
    stream_key_list streams;
    void *caches[POOL_THREAD_LIMIT];
    const struct call_filter *filter;
    struct caller_table callers;
    bool has_callers;
};

/* Whether the recording has a trace of a kind that tells the flow of control. */
bool flow_is_recorded(const struct recording *recording);

/* The recording needs its sideband. Call flow_close() in any case. */
bool flow_open(struct flow *flow, struct recording *recording, struct binaries *binaries,
               struct problems *problems);
void flow_close(struct flow *flow);

/* Call this if the recording's index changes between two runs. The functions stay valid. */
void flow_drop_caches(struct flow *flow);

/* Decodes the whole trace, and sets `totals`. False if the sink or on_progress() ended the run. */
bool flow_run(struct flow *flow, const struct call_filter *filter, const struct call_sink *sink);

/* Whether the last run met no gap, and the recording reports none. */
bool flow_is_complete(const struct flow *flow);

/* Appends a message for each cause of a gap, and for all else that makes the result doubtful. */
void flow_list_warnings(const struct flow *flow, string_list *warnings);

/* Never NULL. The name lasts as long as the recording. */
const char *flow_thread_name(const struct flow *flow, const struct flow_thread *thread);
