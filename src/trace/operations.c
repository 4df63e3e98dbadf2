/* Parses each stream's packets into operations, and finds the thread that ran each operation. */
#include "src/trace/operations.h"

#include "src/trace/stream_reader.h"

#include <sys/param.h>

struct operation_reader {
    struct recording *recording;
    const struct operation_visitor *visitor;
    struct stream_key key;
    const run_interval_list *intervals; /* NULL for a thread's stream */
    struct stream_reader bytes;
    bool seeks_record; /* a snapshot can start within a record */

    struct operation operation;
    bool is_damaged;
    uint64_t damaged;
    uint64_t bytes_read;
    bool is_stopped;
};

bool operations_are_recorded(const struct recording *recording)
{
    return recording->decoder && recording->decoder->operations;
}

/* A context ID names no recorded thread if the recorder ran in a PID namespace. */
static int32_t find_thread(const struct operation_reader *reader, uint64_t time)
{
    const struct sideband *sideband = &reader->recording->sideband;
    const uint64_t context_id = reader->operation.fields[OPERATION_CONTEXT_ID];

    if (!reader->intervals)
        return reader->key.tid;
    if (context_id && context_id <= INT32_MAX &&
        threads_find(&sideband->threads, (int32_t)context_id, time))
        return (int32_t)context_id;
    if (time || reader->intervals->count == 1) {
        const int32_t tid = reader->intervals->items[switches_find(reader->intervals, time)].tid;

        if (tid >= 0)
            return tid;
    }
    if (operation_has(&reader->operation, OPERATION_CONTEXT_ID) && context_id <= INT32_MAX)
        return (int32_t)context_id;
    return sideband->threads.tid_count == 1 && !sideband->switches.has_switch_records
               ? sideband->threads.states.items[0].tid
               : -1;
}

static void visit(struct operation_reader *reader)
{
    const struct recording *recording = reader->recording;
    const uint64_t ticks = reader->operation.fields[OPERATION_TIMESTAMP];
    struct sample_id id = {.cpu = reader->key.cpu};

    if (ticks && recording->info.clock.multiplier)
        id.time = tick_clock_time(&recording->info.clock, ticks);
    id.tid = find_thread(reader, id.time);
    id.pid = MAX(threads_pid_of(&recording->sideband.threads, id.tid, id.time), -1);
    reader->is_stopped =
        !reader->visitor->operation(reader->visitor->context, &reader->operation, &id);
}

static void end_record(struct operation_reader *reader, bool is_whole)
{
    if (is_whole && operation_has(&reader->operation, OPERATION_PC))
        visit(reader);
    else
        reader->damaged += reader->is_damaged;
    reader->operation = (struct operation){0};
    reader->is_damaged = false;
}

/* Returns how many bytes at the end belong to an incomplete packet. */
static size_t take_packets(struct operation_reader *reader)
{
    const struct recording *recording = reader->recording;
    const struct decoder *decoder = recording->decoder;
    const uint8_t *bytes = reader->bytes.bytes;
    const size_t size = reader->bytes.size;
    const uint64_t start = reader->bytes.chunk->stream_offset + reader->bytes.position - size;
    size_t at = reader->seeks_record ? decoder->packets.find_sync(bytes, size, start) : 0;
    struct packet packet;

    reader->seeks_record &= at == size;
    for (; at < size && !reader->is_stopped &&
           decoder->packets.next(NULL, bytes + at, size - at, start + at, &packet);
         at += packet.size) {
        packet.bytes = bytes + at;
        reader->is_damaged |= packet.kind == PACKET_BAD;
        if (packet.kind >= PACKET_FIRST_OWN_KIND &&
            decoder->operations->add_packet(&reader->operation, &packet, &recording->info,
                                            reader->key.cpu))
            end_record(reader, !reader->is_damaged);
    }
    reader->bytes_read += at;
    return size - at;
}

static void read_stream(struct operation_reader *reader, size_t stream)
{
    struct recording *recording = reader->recording;

    reader->key = recording->index.streams.items[stream].key;
    reader->intervals = reader->key.cpu < 0
                            ? NULL
                            : switches_of_cpu(&recording->sideband.switches, reader->key.cpu);
    reader->seeks_record = recording->info.snapshots;
    stream_reader_begin(&reader->bytes, recording, stream);
    for (size_t unused = 0; !reader->is_stopped && stream_reader_next(&reader->bytes, unused);) {
        if (reader->bytes.break_before != STREAM_CONTINUES)
            end_record(reader, false);
        reader->seeks_record |= reader->bytes.break_before == STREAM_RESTARTS;
        unused = take_packets(reader);
        reader->is_stopped |=
            !recording_goes_on(recording, reader->bytes_read, recording->index.aux_bytes);
    }
    end_record(reader, false);
    stream_reader_end(&reader->bytes);
}

uint64_t operations_read(struct recording *recording, const struct operation_visitor *visitor)
{
    struct operation_reader reader = {.recording = recording, .visitor = visitor};

    for (size_t i = 0; i < recording->index.streams.count && !reader.is_stopped; i++)
        read_stream(&reader, i);
    return reader.damaged;
}
