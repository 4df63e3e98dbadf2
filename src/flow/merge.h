/*
 * Runs the decoders of all streams, on several threads, and hands their events to the calling
 * thread in an order that depends on the file alone. The streams of CPUs are merged by time.
 */
#pragma once

#include "src/flow/stream.h"

struct merge_consumer {
    void *context;

    /* Returns how many events it took, which is at least 1. It stops before a FLOW_THREAD. */
    size_t (*take)(void *context, size_t stream, const struct flow_event *events, size_t count);
    void (*end_stream)(void *context, size_t stream);
    bool (*wants_more)(void *context);
};

struct merge_job {
    const struct flow_source *source;
    const struct flow_format *format;
    stream_key_list streams;
    const bool *is_skipped; /* by stream */
    void **caches;          /* one for each thread; those that are NULL get created */
    unsigned threads;
    bool by_thread; /* as in struct call_sink */
    struct merge_consumer consumer;
};

/* False if the consumer or the recording's on_progress() ended the run early. */
bool merge_run(const struct merge_job *job);
