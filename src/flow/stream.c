/* Follows a stream's thread through context switches, and finds the code at an address. */
#include "src/flow/stream.h"

#include "config/units.h"

#include <sys/param.h>

/* How far the time of a trace can lag behind the time of a context switch. */
#define CLOCK_LAG_LIMIT MILLISECOND

enum { GAP_INTERVAL_LIMIT = 4096 };

static const struct sideband *sideband_of(const struct flow_stream *stream)
{
    return &stream->source->recording->sideband;
}

void flow_stream_begin(struct flow_stream *stream, const struct flow_source *source,
                       struct stream_key key)
{
    const struct sideband *sideband = &source->recording->sideband;

    *stream =
        (struct flow_stream){.source = source, .batch = stream->batch, .pid = ANY_PID, .tid = -1};
    if (key.cpu >= 0)
        stream->intervals = switches_of_cpu(&sideband->switches, key.cpu);
    else
        flow_stream_set_thread(stream, threads_pid_of(&sideband->threads, key.tid, 0), key.tid);
}

static struct maps_result find_mapping(const struct flow_stream *stream, uint64_t time,
                                       uint64_t address)
{
    const struct time_range exact = time ? (struct time_range){time, time} : ANY_TIME;

    return maps_find(&sideband_of(stream)->maps, stream->pid,
                     stream->window.to ? stream->window : exact, address);
}

struct code_place flow_stream_find_code(struct flow_stream *stream, uint64_t address)
{
    struct recent_mapping *recent = &stream->recent;

    if (address - recent->start >= recent->size) {
        const struct maps_result result = find_mapping(stream, stream->time, address);

        if (!result.mapping)
            return (struct code_place){.cause = result.status == MAPS_UNMAPPED ? GAP_NO_MAPPING
                                                                               : GAP_AMBIGUOUS};

        const struct binary_code code =
            binaries_get(stream->source->binaries, result.mapping->binary);
        *recent = (struct recent_mapping){result.start, result.end - result.start, result.mapping,
                                          code.state <= BINARY_UNVERIFIED ? code.dso : NULL};
    }
    return (struct code_place){recent->mapping->binary, recent->dso,
                               mapping_dso_offset(recent->mapping, address), GAP_NO_CODE};
}

void flow_stream_check_maps(struct flow_stream *stream)
{
    const struct sideband *sideband = sideband_of(stream);

    stream->recent.size = 0;
    stream->maps_valid_until =
        stream->time ? MIN(maps_next_change(&sideband->maps, stream->pid, stream->time),
                           text_pokes_next_change(&sideband->text_pokes, stream->time))
                     : 0;
}

bool flow_stream_catch_up(struct flow_stream *stream, uint64_t address)
{
    const uint64_t change = maps_next_change(&sideband_of(stream)->maps, stream->pid, stream->time);

    if (!stream->time || change == UINT64_MAX || !find_mapping(stream, change, address).mapping)
        return false;
    flow_stream_set_time(stream, change);
    return true;
}

static struct flow_event thread_event(int32_t pid, int32_t tid, uint64_t time)
{
    return (struct flow_event){
        .kind = FLOW_THREAD, .from = (uint32_t)pid, .to = (uint32_t)tid, .time = time};
}

void flow_stream_set_thread(struct flow_stream *stream, int32_t pid, int32_t tid)
{
    if (stream->instructions)
        flow_stream_emit(stream, (struct flow_event){.kind = FLOW_PROGRESS});
    pid = pid < 0 ? ANY_PID : pid;
    flow_batch_add(stream->batch, thread_event(pid, tid, stream->time));
    stream->tid = tid;
    if (pid != stream->pid) {
        stream->pid = pid;
        flow_stream_check_maps(stream);
    }
}

void flow_stream_set_sample(struct flow_stream *stream, const struct chunk *chunk)
{
    if (sideband_of(stream)->switches.has_switch_records && stream->intervals)
        return;
    stream->intervals = NULL;
    flow_stream_set_thread(stream, chunk->pid, chunk->tid);
}

static size_t interval_by_time(const struct flow_stream *stream)
{
    return MAX(switches_find(stream->intervals, stream->time), stream->interval);
}

static void enter_interval(struct flow_stream *stream, size_t index)
{
    const struct run_interval *interval = &stream->intervals->items[index];

    stream->interval = index;
    if (stream->time)
        flow_stream_set_time(stream, interval->start);
    if (stream->time || stream->intervals->count == 1)
        flow_stream_set_thread(stream, interval->pid, interval->tid);
    else
        flow_stream_set_thread(stream, ANY_PID, -1);
}

void flow_stream_find_thread(struct flow_stream *stream)
{
    if (stream->intervals)
        enter_interval(stream, interval_by_time(stream));
}

void flow_stream_switch_thread(struct flow_stream *stream)
{
    if (!stream->intervals)
        return;

    size_t index = interval_by_time(stream);
    if (index == stream->interval && index + 1 < stream->intervals->count &&
        stream->intervals->items[index + 1].start - stream->time < CLOCK_LAG_LIMIT)
        index++;
    enter_interval(stream, index);
}

void flow_stream_find_thread_after_gap(struct flow_stream *stream, enum gap_cause cause)
{
    if (!stream->intervals)
        return;

    const size_t last = interval_by_time(stream);
    const size_t first = MAX(stream->interval, last - MIN(last, GAP_INTERVAL_LIMIT));
    for (size_t i = first; gap_lacks_packets(cause) && i <= last; i++) {
        const struct run_interval *interval = &stream->intervals->items[i];

        if (interval->tid < 0 || (i == stream->interval && interval->tid == stream->tid))
            continue;
        flow_batch_add(stream->batch, thread_event(interval->pid, interval->tid, interval->start));
        flow_batch_add(stream->batch, (struct flow_event){.kind = FLOW_GAP,
                                                          .flags = FLOW_SAME_GAP,
                                                          .cause = (uint8_t)cause,
                                                          .time = interval->start});
    }
    enter_interval(stream, last);
}
