/*
 * Feeds each CPU's or thread's CoreSight trace to OpenCSD's full decoder. A CPU's stream reads all
 * the buffers that the CPU's sink writes to, and keeps the bytes that have the CPU's trace ID.
 */
#include "src/decode/cs_etm/cs_etm.h"

#include "src/decode/cs_etm/frames.h"
#include "src/decode/cs_etm/opencsd.h"
#include "src/flow/arm/context.h"
#include "src/flow/arm/ranges.h"
#include "src/flow/formats.h"

#include <sys/param.h>

enum {
    RAW_PART_SIZE = 64,
    UNTIMED_EVENT_LIMIT = 4 * FLOW_BATCH_SIZE,
    CODE_PER_ELEMENT_LIMIT =
        1024 * 1024,      /* a damaged trace can send OpenCSD through a whole file */
    IGNORE_PACKET = 0x70, /* TRBE pads with it */
};

struct etm_cache {
    struct site_cache *sites;
    fragment_schedule schedule;
};

struct etm_flow {
    struct flow_stream *stream;
    struct recording *recording;
    const fragment_schedule *schedule;
    const struct etm_source *own_source; /* NULL for a thread's stream */
    uint8_t own_id;                      /* 0 if no frame can have the own source's trace */
    size_t queue;                        /* of a thread's stream */

    struct range_walk walk;
    struct etm_context context;
    uint32_t code_read; /* since the last element */

    size_t next_fragment;
    const struct scheduled_fragment *fragment; /* NULL between fragments */
    uint64_t previous_time;                    /* of the stream's previous fragment */
    uint64_t read;                             /* of the fragment */
    uint64_t first_ticks;                      /* in the fragment; 0 until it is needed */

    const struct etm_source *source; /* that `decoder` is for */
    struct opencsd_follower *decoder;
    bool is_fed; /* since its last reset */
    bool awaits_sync;
    uint64_t leading_zeros;

    struct frame_reader frames; /* its position also serves for raw trace */
    size_t size;
    uint8_t block[FRAGMENT_BLOCK_SIZE];
};

static const struct trace_id_map *map_of(const struct etm_flow *flow, size_t queue)
{
    return cs_etm_session_map(flow->recording->session, queue);
}

static void take_timestamp(struct etm_flow *flow, uint64_t ticks)
{
    if (!flow->context.has_clock && !flow->first_ticks)
        flow->first_ticks =
            scheduled_fragment_first_ticks(flow->recording, flow->fragment) ?: ticks;
    etm_context_set_time(&flow->context,
                         flow->context.has_clock ? ticks : ticks - MIN(ticks, flow->first_ticks));
}

/* Packets that a CPU has lost may be those of its next thread, too. */
static void begin_run(struct etm_flow *flow)
{
    const int32_t previous_tid = flow->stream->tid;

    etm_context_begin_run(&flow->context, flow->source);
    if (!flow->walk.is_in_gap || flow->stream->tid == previous_tid)
        return;
    if (gap_lacks_packets(flow->walk.gap))
        flow_stream_emit(flow->stream, (struct flow_event){.kind = FLOW_GAP,
                                                           .flags = FLOW_SAME_GAP,
                                                           .cause = (uint8_t)flow->walk.gap});
    else
        flow->walk.is_in_gap = false;
}

/* The context also changes with the exception level, while the thread goes on. */
static void take_context(struct etm_flow *flow, uint32_t context_id)
{
    const bool is_same = context_id == flow->context.context_id;

    flow->context.context_id = context_id;
    if (flow->walk.site && is_same) {
        /* A return to user space is the first certain sign of a new thread. */
        if (flow->walk.has_branch && flow->walk.branch.kind == FLOW_FAR_RETURN &&
            !flow->context.awaits_time && etm_context_follows_switches(&flow->context))
            flow_stream_find_thread(flow->stream);
        return;
    }
    range_walk_pause(&flow->walk);
    begin_run(flow);
}

/* As on x86, the kernel's __switch_to() is entered by one thread and left by the next. */
static void follow_switch(struct etm_flow *flow, uint64_t target)
{
    range_walk_arrive(&flow->walk, target);

    const struct code_site *site = &flow->walk.site->site;
    if (site->function->role == ROLE_SWITCH_TO && code_site_is_entry(site) &&
        !flow->context.awaits_time && etm_context_follows_switches(&flow->context)) {
        range_walk_pause(&flow->walk);
        flow_stream_switch_thread(flow->stream);
    }
}

static void take_element(void *context, const struct etm_element *element)
{
    struct etm_flow *flow = context;

    flow->code_read = 0;
    if (element->kind == ETM_RANGE && flow->walk.has_branch)
        follow_switch(flow, element->address);
    range_walk_take(&flow->walk, element);
    if (element->kind == ETM_CONTEXT)
        take_context(flow, (uint32_t)element->value);
    else if (element->kind == ETM_TIMESTAMP)
        take_timestamp(flow, element->value);
    else if (element->kind == ETM_TRACE_ON && flow->source->protocol < ETM_PROTOCOL_ETM4)
        begin_run(flow); /* the later protocols always give the context next */
}

static uint32_t read_code(void *context, uint64_t address, uint8_t *bytes, uint32_t size)
{
    struct etm_flow *flow = context;

    if (flow->code_read > CODE_PER_ELEMENT_LIMIT)
        return 0;
    flow->code_read += size;
    return arm_read_code(flow->stream, address, bytes, size);
}

/* OpenCSD holds the last elements back until it is told of the end. */
static void finish_decoder(struct etm_flow *flow)
{
    if (flow->is_fed)
        opencsd_follower_finish(flow->decoder);
    flow->is_fed = false;
}

static enum gap_cause cause_of_loss(const struct etm_flow *flow)
{
    return flow->recording->info.snapshots ? GAP_NOT_TRACED : GAP_LOST;
}

static void lose_trace(struct etm_flow *flow)
{
    finish_decoder(flow);
    range_walk_gap(&flow->walk, cause_of_loss(flow));
}

/* A thread's stream changes its source when the thread moves to another CPU. */
static void use_source(struct etm_flow *flow, const struct etm_source *source)
{
    finish_decoder(flow);
    range_walk_pause(&flow->walk);
    opencsd_follower_destroy(flow->decoder);
    flow->source = source;
    flow->walk.has_return_stack = etm_source_has_return_stack(source);
    flow->decoder =
        opencsd_follower_create(source, (struct etm_element_output){flow, take_element, read_code});
}

/* A trace unit starts with a sync packet. OpenCSD would pass over other bytes in silence. */
static void check_start(struct etm_flow *flow, const uint8_t *bytes, size_t size)
{
    enum { SHORTEST_SYNC_ZEROS = 5, SYNC_END = 0x80 };

    for (size_t i = 0; flow->awaits_sync && i < size; i++) {
        flow->awaits_sync = !bytes[i];
        if (bytes[i] && (bytes[i] != SYNC_END || flow->leading_zeros < SHORTEST_SYNC_ZEROS))
            range_walk_gap(&flow->walk, cause_of_loss(flow));
        flow->leading_zeros++;
    }
}

static void feed(struct etm_flow *flow, const struct etm_source *source, const uint8_t *bytes,
                 size_t size)
{
    if (source != flow->source)
        use_source(flow, source);
    for (; size && !flow->is_fed && *bytes == IGNORE_PACKET; size--)
        bytes++;
    if (size && !flow->is_fed) {
        flow->is_fed = flow->awaits_sync = true;
        flow->leading_zeros = 0;
        begin_run(flow);
    }
    check_start(flow, bytes, size);
    opencsd_follower_feed(flow->decoder, bytes, (uint32_t)size);
}

/* Returns false at the end of the block. */
static bool feed_part(struct etm_flow *flow)
{
    const struct fragment *fragment = &flow->fragment->fragment;
    struct frame_part part;

    if (fragment->raw) {
        const size_t size = MIN(flow->size - flow->frames.position, RAW_PART_SIZE);
        const etm_source_list *sources = cs_etm_session_sources(flow->recording->session);

        if (size)
            feed(flow, flow->own_source ?: etm_source_of_raw(sources, fragment->cpu),
                 flow->block + flow->frames.position, size);
        flow->frames.position += size;
        return size;
    }
    if (!frame_reader_next(&flow->frames, flow->block, flow->size, &part))
        return false;

    const struct etm_source *source = map_of(flow, fragment->queue)->sources[part.id];
    if (part.is_barrier && (flow->source || fragment->cpu == flow->context.key.cpu))
        lose_trace(flow);
    else if (part.size && source && (!flow->own_source || source == flow->own_source))
        feed(flow, source, part.bytes, part.size);
    return true;
}

static bool can_hold_stream(const struct etm_flow *flow, const struct fragment *fragment)
{
    if (!flow->own_source)
        return fragment->queue == flow->queue;
    if (fragment->raw)
        return fragment->cpu == flow->own_source->cpu;
    return map_of(flow, fragment->queue)->sources[flow->own_id] == flow->own_source;
}

/* A loss in a shared buffer is an error once, and not for each CPU that has never traced. */
static bool may_have_lost(const struct etm_flow *flow)
{
    return flow->source || !flow->own_source ||
           flow->fragment->fragment.cpu == flow->own_source->cpu;
}

static void end_fragment(struct etm_flow *flow, const struct scheduled_fragment *next)
{
    if (flow->fragment->ends_in_loss && may_have_lost(flow)) {
        lose_trace(flow);
    } else if (!next || !next->continues) {
        finish_decoder(flow);
        if (flow->fragment->ends_in_pause && range_walk_is_running(&flow->walk))
            range_walk_gap(&flow->walk, GAP_NOT_TRACED);
        range_walk_pause(&flow->walk);
    }
    if (!next || !next->continues)
        flow->frames.id = 0;
    flow->previous_time = flow->fragment->time;
}

/* Returns false at the end of the stream. */
static bool take_next_fragment(struct etm_flow *flow)
{
    const struct scheduled_fragment *first = flow->schedule->items, *next = NULL;

    for (; !next && flow->next_fragment < flow->schedule->count; flow->next_fragment++) {
        if (can_hold_stream(flow, &first[flow->next_fragment].fragment))
            next = &first[flow->next_fragment];
    }
    if (flow->fragment)
        end_fragment(flow, next);
    flow->fragment = next;
    if (!next)
        return false;
    flow->read = flow->first_ticks = 0;
    if (next->follows_loss && may_have_lost(flow))
        lose_trace(flow);
    etm_context_begin_fragment(&flow->context, next, flow->previous_time,
                               next == first ? flow->recording->sideband.first_time
                                             : next[-1].order);
    return true;
}

static bool read_more(struct etm_flow *flow)
{
    if ((!flow->fragment || flow->read == flow->fragment->fragment.size) &&
        !take_next_fragment(flow))
        return false;
    flow->size = scheduled_fragment_read(flow->recording, flow->fragment, flow->read, flow->block);
    flow->frames.position = 0;
    flow->read += flow->size;
    if (!flow->own_source || flow->fragment->fragment.cpu == flow->own_source->cpu)
        flow->stream->bytes_read += flow->size;
    return flow->size;
}

/* Events that wait for their time stay in the batch, where they can still be changed. */
static bool decode(void *decoder)
{
    struct etm_flow *flow = decoder;
    const struct flow_batch *batch = flow->stream->batch;
    size_t blocks = 0;

    while (flow->context.awaits_time ? batch->count < UNTIMED_EVENT_LIMIT
                                     : batch->count < FLOW_BATCH_SIZE && blocks < 2) {
        if (flow->fragment && feed_part(flow))
            continue;
        blocks++;
        if (!read_more(flow)) {
            flow_stream_emit(flow->stream, (struct flow_event){.kind = FLOW_PROGRESS});
            return false;
        }
    }
    flow->context.awaits_time = false;
    return true;
}

static bool is_per_thread(const struct recording *recording)
{
    return !recording->index.streams.count || recording->index.streams.items[0].key.cpu < 0;
}

static uint8_t find_trace_id(const struct etm_flow *flow)
{
    for (size_t queue = 0; queue < flow->recording->index.streams.count; queue++) {
        const struct trace_id_map *map = map_of(flow, queue);

        for (unsigned id = 0; id < TRACE_ID_LIMIT; id++) {
            if (map->sources[id] == flow->own_source)
                return (uint8_t)id;
        }
    }
    return 0;
}

/* The `configid` term selects a configuration such as autofdo, which traces in windows. */
static bool is_strobed(const struct recording *recording)
{
    const struct file_event *event = recording_trace_event(recording);

    return event && bits(event->config2, 63, 32);
}

static void *open_stream(struct flow_stream *stream, size_t index, void *shared)
{
    struct recording *recording = stream->source->recording;
    const struct etm_cache *cache = shared;
    struct etm_flow *flow = xcalloc(1, sizeof *flow);

    flow->stream = flow->context.stream = stream;
    flow->recording = recording;
    flow->schedule = &cache->schedule;
    flow->walk = (struct range_walk){stream, cache->sites, is_strobed(recording),
                                     .is_in_gap = recording->info.snapshots, .gap = GAP_NOT_TRACED};
    if (is_per_thread(recording)) {
        flow->queue = index;
        flow->context.key = recording->index.streams.items[index].key;
    } else {
        flow->own_source = &cs_etm_session_sources(recording->session)->items[index];
        flow->own_id = find_trace_id(flow);
        flow->context.key = stream_key_of(flow->own_source->cpu, -1);
    }
    return flow;
}

static void close_stream(void *decoder)
{
    struct etm_flow *flow = decoder;

    opencsd_follower_destroy(flow->decoder);
    free(flow);
}

static void list_streams(struct recording *recording, stream_key_list *streams)
{
    if (is_per_thread(recording)) {
        array_each (stream, &recording->index.streams)
            *array_push(streams) = stream->key;
        return;
    }
    array_each (source, cs_etm_session_sources(recording->session))
        *array_push(streams) = stream_key_of(source->cpu, -1);
}

static void *create_cache(const struct flow_source *source)
{
    struct etm_cache *cache = xcalloc(1, sizeof *cache);

    *cache = (struct etm_cache){site_cache_create(source), fragment_schedule_of(source->recording)};
    return cache;
}

static void free_cache(void *shared)
{
    struct etm_cache *cache = shared;

    site_cache_free(cache->sites);
    free(cache->schedule.items);
    free(cache);
}

static const char *why_unsupported(const struct recording *recording)
{
    return opencsd_load() ?: recording->session ? NULL : "its CoreSight metadata is not usable";
}

/* Newer kernels let the `timestamp` term stamp only every 2^(N - 1) cycles. */
static bool has_real_time(const struct recording *recording)
{
    enum { COARSE_TIMESTAMPS = 12 };

    array_each (source, cs_etm_session_sources(recording->session)) {
        if (!etm_source_has_clock(source, recording))
            return false;
    }
    return bits(recording->info.config, 7, 4) < COARSE_TIMESTAMPS;
}

const struct flow_format cs_etm_flow = {
    .name = "cs_etm",
    .byte_cost = 4,
    .why_unsupported = why_unsupported,
    .has_real_time = has_real_time,
    .list_streams = list_streams,
    .create_cache = create_cache,
    .free_cache = free_cache,
    .open = open_stream,
    .decode = decode,
    .close = close_stream,
};
