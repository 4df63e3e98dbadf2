/*
 * What the flow of control tells a summary: the functions that did the most work, the crash, and
 * the slow calls. Only a bounded part of a large trace is decoded.
 */
#pragma once

#include "src/report/explain/crash.h"
#include "src/report/explain/slow_calls.h"
#include "src/report/flow/profile.h"
#include "src/report/summary/stats.h"

/* A zeroed struct is empty. */
struct explanation {
    bool has_flow; /* the flow of control can be followed, and `flow` is open */
    struct flow flow;

    /* Of the first part that was decoded: that of the crash, of the slowest call, or the newest. */
    bool has_profile;
    struct profile profile;
    uint32_t snapshot; /* or ALL_SNAPSHOTS */
    uint64_t decoded_bytes;
    bool is_partial;
    uint64_t gaps;

    struct crash crash;
    ARRAY_OF(struct slow_call) slow_calls; /* the slowest first */
};

/* The recording needs its sideband. It and the binaries must outlive the explanation. */
void explanation_make(struct explanation *explanation, struct recording *recording,
                      struct binaries *binaries, const struct summary_stats *stats);
void explanation_free(struct explanation *explanation);

/* NULL unless the trigger is that of a slow call. */
const struct slow_call *explanation_find(const struct explanation *explanation,
                                         const struct stored_trigger *trigger);

/* Each writes nothing if there is nothing to tell. `verbose` lifts the limits of one screen. */
void explanation_crash_text(const struct explanation *explanation, bool verbose,
                            struct outbuf *out);
void explanation_slow_call_text(const struct explanation *explanation, const struct slow_call *slow,
                                bool verbose, struct outbuf *out);
void explanation_functions_text(const struct explanation *explanation, size_t rows,
                                struct outbuf *out);

/* These add keys to the open object: that of the end, of a trigger, and of the summary. */
void explanation_crash_json(const struct explanation *explanation, struct json *json);
void explanation_slow_call_json(const struct explanation *explanation, const struct slow_call *slow,
                                struct json *json);
void explanation_functions_json(const struct explanation *explanation, struct json *json);
