/*
 * The thread and the time of CoreSight trace.
 *
 * The thread comes from the context ID. Without one it comes from the context switches, at the
 * trace's time or over the whole fragment.
 *
 * Only a trace unit that stamps with the virtual counter gives the time of the records. For other
 * units the time is an estimate, which keeps the order of the fragments and of their timestamps.
 */
#pragma once

#include "src/decode/cs_etm/metadata.h"
#include "src/flow/arm/schedule.h"
#include "src/flow/stream.h"

/* It starts zeroed, but for `stream` and `key`. */
struct etm_context {
    struct flow_stream *stream;
    struct stream_key key;

    struct time_range window; /* in which the fragment was traced */
    uint64_t earliest;        /* for an estimate: the time of the previous fragment of any CPU */
    int32_t fragment_tid;     /* the only thread that the CPU ran in the window, or -1 */

    bool has_clock;      /* the timestamps tell the time of the records */
    bool has_timestamps; /* of any clock */
    uint32_t context_id; /* 0 if there is none */

    /* A trace unit stamps a little after it starts. The events from here on will get that time. */
    bool awaits_time;
    size_t first_untimed;
};

/* Whether the source's timestamps tell the time of the records. */
bool etm_source_has_clock(const struct etm_source *source, const struct recording *recording);

/* `since` is the time of the stream's previous fragment, and `earliest` that of any fragment. */
void etm_context_begin_fragment(struct etm_context *context,
                                const struct scheduled_fragment *fragment, uint64_t since,
                                uint64_t earliest);

/* The trace starts or resumes, or its context ID has changed. Gives FLOW_THREAD where it is due. */
void etm_context_begin_run(struct etm_context *context, const struct etm_source *source);

/* Without a clock, `ticks` must count from the first timestamp of the fragment. */
void etm_context_set_time(struct etm_context *context, uint64_t ticks);

/* Whether the context switches tell the thread, at the time of the trace. */
bool etm_context_follows_switches(const struct etm_context *context);
