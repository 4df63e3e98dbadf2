/* What every decoder needs for a stream: its thread, its time, and the code that it ran. */
#pragma once

#include "src/flow/event.h"
#include "src/trace/binaries.h"
#include "src/trace/recording.h"

/* What all the streams of a decoding pass share. */
struct flow_source {
    struct recording *recording;
    struct binaries *binaries;
    struct function_table *functions;
    bool all_branches; /* give FLOW_LOCAL_JUMP too */
};

/* The addresses that the last search of the maps holds for. */
struct recent_mapping {
    uint64_t start, size;
    const struct mapping *mapping;
    const struct dso *dso;
};

struct flow_stream {
    const struct flow_source *source;
    struct flow_batch *batch; /* which gets the events */
    uint64_t bytes_read;      /* of the trace, for the progress line */
    int32_t pid, tid;         /* ANY_PID and -1 if they are not known */
    uint32_t instructions;    /* that no event has counted yet */
    uint64_t time;            /* in the clock of the records; 0 if it is not known */
    uint64_t progress_time;   /* of the last FLOW_PROGRESS that a timestamp has caused */

    /* If its end is not 0, the code is searched over this span, because `time` is an estimate. */
    struct time_range window;

    /* Until this time each address of the process keeps its meaning. */
    uint64_t maps_valid_until;
    struct recent_mapping recent;

    const run_interval_list *intervals; /* NULL unless the stream holds all that ran on one CPU */
    size_t interval;                    /* of the running thread */
};

/* The code at an address. */
struct code_place {
    const struct binary *binary; /* NULL if no mapping is known */
    const struct dso *dso;       /* NULL if the code is not available */
    uint64_t offset;
    enum gap_cause cause; /* why the code is not available */
};

typedef ARRAY_OF(struct stream_key) stream_key_list;

/* A trace format that tells the flow of control. */
struct flow_format {
    const char *name;   /* of its packet decoder */
    unsigned byte_cost; /* how many times as long as Intel PT a byte takes to decode; 0 means 1 */

    /* Optional. Why this build or this recording gives no flow, with a remedy; or NULL. */
    const char *(*why_unsupported)(const struct recording *recording);

    /* Optional. Why the flow of this recording can be wrong, with a remedy; or NULL. */
    const char *(*why_doubtful)(const struct recording *recording);

    /* Optional. Whether the times of the events are precise enough for the durations of calls. */
    bool (*has_real_time)(const struct recording *recording);

    /* Optional. Appends the streams, if they are not those of the AUX index. */
    void (*list_streams)(struct recording *recording, stream_key_list *streams);

    /* A cache of decoded code. Several streams share a cache, but only one thread at a time. */
    void *(*create_cache)(const struct flow_source *source);
    void (*free_cache)(void *cache);

    /* The decoder keeps `stream`, whose thread is already set. */
    void *(*open)(struct flow_stream *stream, size_t index, void *cache);
    /* Adds events to the stream's batch, and returns after a bounded time. False at the end. */
    bool (*decode)(void *decoder);
    void (*close)(void *decoder);
};

/* The stream's batch must be set. */
void flow_stream_begin(struct flow_stream *stream, const struct flow_source *source,
                       struct stream_key key);

struct code_place flow_stream_find_code(struct flow_stream *stream, uint64_t address);

/*
 * For a trace that starts at an unmapped address. If the next exec or mapping puts code there, the
 * trace's time was lagging: this moves the time on, and returns true.
 */
bool flow_stream_catch_up(struct flow_stream *stream, uint64_t address);

/* Gives FLOW_THREAD. The same thread gets it too, as it may have run on another CPU meanwhile. */
void flow_stream_set_thread(struct flow_stream *stream, int32_t pid, int32_t tid);

/* The next bytes are those of an AUX sample. */
void flow_stream_set_sample(struct flow_stream *stream, const struct chunk *chunk);

/* These do nothing unless the stream is a CPU's. The first goes by the stream's time. */
void flow_stream_find_thread(struct flow_stream *stream);
/* For a kernel that is seen to switch tasks, a little before it records the switch. */
void flow_stream_switch_thread(struct flow_stream *stream);
/* Also gives a gap to each thread that the CPU ran while the flow was unknown. */
void flow_stream_find_thread_after_gap(struct flow_stream *stream, enum gap_cause cause);

void flow_stream_check_maps(struct flow_stream *stream);

/* Time never goes back. */
static inline void flow_stream_set_time(struct flow_stream *stream, uint64_t time)
{
    if (time <= stream->time)
        return;
    stream->time = time;
    if (time >= stream->maps_valid_until)
        flow_stream_check_maps(stream);
}

/* Adds the time and the instructions since the last event. */
FLOW_INLINE void flow_stream_emit(struct flow_stream *stream, struct flow_event event)
{
    struct flow_event *slot = flow_batch_reserve(stream->batch, 1);

    /* A copy of the whole struct would be built in memory first, and stall when it is read. */
    slot->kind = event.kind;
    slot->flags = event.flags;
    slot->size = event.size;
    slot->cause = event.cause;
    slot->instructions = stream->instructions;
    slot->from = event.from;
    slot->to = event.to;
    slot->time = stream->time;
    slot->target = event.target;
    stream->instructions = 0;
    stream->batch->count++;
}

/*
 * Call this at each timestamp. A loop without calls gives no event, and all of its instructions
 * would otherwise count at the time of its end.
 */
static inline void flow_stream_show_progress(struct flow_stream *stream)
{
    enum { INTERVAL_NS = 10000 };

    if (!stream->instructions || stream->time - stream->progress_time < INTERVAL_NS)
        return;
    stream->progress_time = stream->time;
    flow_stream_emit(stream, (struct flow_event){.kind = FLOW_PROGRESS});
}
