/* Writes the TracePacket messages of Perfetto's TrackEvent format. */
#include "src/report/convert/perfetto.h"

#include "src/util/bytes.h"

#include <string.h>

/* The field numbers of Perfetto's .proto files, by message. */
enum { TRACE_PACKET = 1 };
enum {
    PACKET_CLOCK_SNAPSHOT = 6,
    PACKET_TIMESTAMP = 8,
    PACKET_SEQUENCE_ID = 10,
    PACKET_TRACK_EVENT = 11,
    PACKET_INTERNED_DATA = 12,
    PACKET_SEQUENCE_FLAGS = 13,
    PACKET_CLOCK_ID = 58,
    PACKET_DEFAULTS = 59,
    PACKET_TRACK_DESCRIPTOR = 60,
};
enum { DEFAULTS_TRACK_EVENT = 11, DEFAULTS_CLOCK_ID = 58 };
enum { SNAPSHOT_CLOCK = 1 };
enum { CLOCK_FIELD_ID = 1, CLOCK_FIELD_TIMESTAMP = 2, CLOCK_FIELD_IS_INCREMENTAL = 3 };
enum { TRACK_UUID = 1, TRACK_NAME = 2, TRACK_PROCESS = 3, TRACK_THREAD = 4, TRACK_PARENT = 5 };
enum { PROCESS_PID = 1, PROCESS_NAME = 6 };
enum { THREAD_PID = 1, THREAD_TID = 2, THREAD_NAME = 5 };
enum { INTERNED_EVENT_NAME = 2 };
enum { NAME_NUMBER = 1, NAME_TEXT = 2 };
enum {
    EVENT_ARGUMENT = 4,
    EVENT_TYPE = 9,
    EVENT_NAME_NUMBER = 10,
    EVENT_TRACK_UUID = 11,
    EVENT_CATEGORY = 22,
    EVENT_NAME = 23,
};
enum { ARGUMENT_STRING = 6, ARGUMENT_KEY = 10 };

enum wire_type { WIRE_VARINT = 0, WIRE_BYTES = 2 };
enum event_type { TYPE_BEGIN = 1, TYPE_END = 2, TYPE_INSTANT = 3 };
enum { BOOT_CLOCK = 6, SEQUENCE_CLOCK = 64 };
enum { STATE_CLEARED = 1 };
enum { VARINT_LIMIT = 10 };

/* The upper half of a track's UUID. The lower half is a sequence's number or a pid. */
enum track_kind { THREAD_TRACK, SIDE_TRACK, PROCESS_TRACK };

static uint64_t track_uuid(enum track_kind kind, uint32_t number)
{
    return (uint64_t)kind << 32 | number;
}

static inline char *write_varint(char *out, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        *out++ = (char)(value | 0x80);
    *out++ = (char)value;
    return out;
}

static inline char *write_field(char *out, unsigned field, enum wire_type type, uint64_t value)
{
    return write_varint(write_varint(out, field << 3 | type), value);
}

static void put_field(struct buffer *message, unsigned field, enum wire_type type, uint64_t value)
{
    char bytes[2 * VARINT_LIMIT];

    buffer_put(message, bytes, (size_t)(write_field(bytes, field, type, value) - bytes));
}

static void put_number(struct buffer *message, unsigned field, uint64_t value)
{
    put_field(message, field, WIRE_VARINT, value);
}

/* A protobuf string must be valid UTF-8. */
static void put_string(struct buffer *message, unsigned field, const char *text)
{
    AUTO_FREE char *escaped = outbuf_escape(text);

    put_field(message, field, WIRE_BYTES, strlen(escaped));
    buffer_put(message, escaped, strlen(escaped));
}

/* Empties `inner`. */
static void put_message(struct buffer *message, unsigned field, struct buffer *inner)
{
    put_field(message, field, WIRE_BYTES, inner->size);
    buffer_put(message, inner->bytes, inner->size);
    buffer_free(inner);
}

/* Adds `body` to the packet as its last field, writes the packet, and empties both. */
static void write_packet(const struct perfetto_thread *thread, struct buffer *packet,
                         unsigned field, struct buffer *body)
{
    struct buffer trace = {0};

    put_number(packet, PACKET_SEQUENCE_ID, thread->sequence);
    put_message(packet, field, body);
    put_message(&trace, TRACE_PACKET, packet);
    outbuf_bytes(thread->out, (const char *)trace.bytes, trace.size);
    buffer_free(&trace);
}

void perfetto_name_thread(struct perfetto_thread *thread, int32_t pid, int32_t tid,
                          const char *name)
{
    struct buffer packet = {0}, track = {0}, descriptor = {0};

    put_number(&descriptor, THREAD_PID, (uint64_t)pid);
    put_number(&descriptor, THREAD_TID, (uint64_t)tid);
    if (name)
        put_string(&descriptor, THREAD_NAME, name);
    put_number(&track, TRACK_UUID, track_uuid(THREAD_TRACK, thread->sequence));
    put_message(&track, TRACK_THREAD, &descriptor);
    write_packet(thread, &packet, PACKET_TRACK_DESCRIPTOR, &track);
}

void perfetto_name_process(struct perfetto_thread *thread, int32_t pid, const char *name)
{
    struct buffer packet = {0}, track = {0}, descriptor = {0};

    put_number(&descriptor, PROCESS_PID, (uint64_t)pid);
    put_string(&descriptor, PROCESS_NAME, name);
    put_number(&track, TRACK_UUID, track_uuid(PROCESS_TRACK, (uint32_t)pid));
    put_message(&track, TRACK_PROCESS, &descriptor);
    write_packet(thread, &packet, PACKET_TRACK_DESCRIPTOR, &track);
}

static void put_clock(struct buffer *snapshot, unsigned id, bool is_incremental)
{
    struct buffer clock = {0};

    put_number(&clock, CLOCK_FIELD_ID, id);
    put_number(&clock, CLOCK_FIELD_TIMESTAMP, 0);
    put_number(&clock, CLOCK_FIELD_IS_INCREMENTAL, is_incremental);
    put_message(snapshot, SNAPSHOT_CLOCK, &clock);
}

void perfetto_start_thread(struct perfetto_thread *thread, int32_t pid, int32_t tid)
{
    struct buffer packet = {0}, defaults = {0}, event_defaults = {0}, snapshot = {0};

    perfetto_name_thread(thread, pid, tid, NULL);
    put_number(&event_defaults, EVENT_TRACK_UUID, track_uuid(THREAD_TRACK, thread->sequence));
    put_message(&defaults, DEFAULTS_TRACK_EVENT, &event_defaults);
    put_number(&defaults, DEFAULTS_CLOCK_ID, SEQUENCE_CLOCK);
    put_clock(&snapshot, BOOT_CLOCK, false);
    put_clock(&snapshot, SEQUENCE_CLOCK, true);
    put_number(&packet, PACKET_SEQUENCE_FLAGS, STATE_CLEARED);
    put_message(&packet, PACKET_DEFAULTS, &defaults);
    write_packet(thread, &packet, PACKET_CLOCK_SNAPSHOT, &snapshot);
}

void perfetto_intern(struct perfetto_thread *thread, uint32_t number, const char *name)
{
    struct buffer packet = {0}, interned = {0}, entry = {0};

    put_number(&entry, NAME_NUMBER, number);
    put_string(&entry, NAME_TEXT, name);
    put_message(&interned, INTERNED_EVENT_NAME, &entry);
    write_packet(thread, &packet, PACKET_INTERNED_DATA, &interned);
}

/* Nearly all packets are written here. They are so short that each length is one byte. */
static inline void write_slice_edge(struct perfetto_thread *thread, uint64_t time,
                                    enum event_type type, uint32_t name_number)
{
    enum { PACKET_LIMIT = 4 * VARINT_LIMIT };
    const uint64_t elapsed = time - thread->time;
    const uint32_t sequence = thread->sequence;
    struct outbuf *out = thread->out;

    thread->time = time;

    char *packet = write_field(outbuf_reserve(out, PACKET_LIMIT), TRACE_PACKET, WIRE_BYTES, 0);
    char *end = write_field(packet, PACKET_TIMESTAMP, WIRE_VARINT, elapsed);
    end = write_field(end, PACKET_SEQUENCE_ID, WIRE_VARINT, sequence);

    char *event = write_field(end, PACKET_TRACK_EVENT, WIRE_BYTES, 0);
    end = write_field(event, EVENT_TYPE, WIRE_VARINT, type);
    if (type == TYPE_BEGIN)
        end = write_field(end, EVENT_NAME_NUMBER, WIRE_VARINT, name_number);
    event[-1] = (char)(end - event);
    packet[-1] = (char)(end - packet);
    outbuf_commit(out, end);
}

void perfetto_begin(struct perfetto_thread *thread, uint64_t time, uint32_t name_number)
{
    write_slice_edge(thread, time, TYPE_BEGIN, name_number);
}

void perfetto_end(struct perfetto_thread *thread, uint64_t time)
{
    write_slice_edge(thread, time, TYPE_END, 0);
}

static void put_mark(struct buffer *event, const struct perfetto_mark *mark)
{
    put_string(event, EVENT_CATEGORY, mark->category);
    put_string(event, EVENT_NAME, mark->name);
    for (const struct perfetto_argument *next = mark->arguments; next && next->key; next++) {
        struct buffer argument = {0};

        if (!next->text)
            continue;
        put_string(&argument, ARGUMENT_KEY, next->key);
        put_string(&argument, ARGUMENT_STRING, next->text);
        put_message(event, EVENT_ARGUMENT, &argument);
    }
}

void perfetto_instant(struct perfetto_thread *thread, uint64_t time,
                      const struct perfetto_mark *mark)
{
    struct buffer packet = {0}, event = {0};

    put_number(&event, EVENT_TYPE, TYPE_INSTANT);
    put_mark(&event, mark);
    put_number(&packet, PACKET_TIMESTAMP, time - thread->time);
    write_packet(thread, &packet, PACKET_TRACK_EVENT, &event);
    thread->time = time;
}

/* The time is absolute, so it leaves the sequence's clock alone. */
static void write_side_event(const struct perfetto_thread *thread, uint64_t time,
                             enum event_type type, const struct perfetto_mark *mark)
{
    struct buffer packet = {0}, event = {0};

    put_number(&event, EVENT_TYPE, type);
    put_number(&event, EVENT_TRACK_UUID, track_uuid(SIDE_TRACK, thread->sequence));
    if (mark)
        put_mark(&event, mark);
    put_number(&packet, PACKET_TIMESTAMP, time);
    put_number(&packet, PACKET_CLOCK_ID, BOOT_CLOCK);
    write_packet(thread, &packet, PACKET_TRACK_EVENT, &event);
}

void perfetto_side_mark(struct perfetto_thread *thread, const char *track_name, uint64_t from,
                        uint64_t to, const struct perfetto_mark *mark)
{
    if (!thread->has_side_track) {
        struct buffer packet = {0}, track = {0};

        put_number(&track, TRACK_UUID, track_uuid(SIDE_TRACK, thread->sequence));
        put_number(&track, TRACK_PARENT, track_uuid(THREAD_TRACK, thread->sequence));
        put_string(&track, TRACK_NAME, track_name);
        write_packet(thread, &packet, PACKET_TRACK_DESCRIPTOR, &track);
        thread->has_side_track = true;
    }
    write_side_event(thread, from, from == to ? TYPE_INSTANT : TYPE_BEGIN, mark);
    if (from != to)
        write_side_event(thread, to, TYPE_END, NULL);
}
