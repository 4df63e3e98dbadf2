/* Prints packets as text or JSON. Each worker slot holds its output until its turn. */
#include "src/report/dump.h"

#include "src/decode/dump_line.h"
#include "src/report/dump_selection.h"
#include "src/trace/packets/decode_parallel.h"
#include "src/util/json.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/param.h>

enum { HELD_TEXT_LIMIT = 32 * 1024 * 1024 }; /* the total for all slots */

struct dump {
    const struct recording *recording;
    const struct decoder *decoder;
    const struct dump_options *options;
    struct outbuf *out;
    bool filters_packets; /* not every packet of a chunk is shown, or the headings are not */
    struct dump_selection *selection; /* NULL unless the options need it */
};

/* The output of one worker slot. State carries over between segments only if there is one slot. */
struct slot_output {
    struct outbuf held; /* must be first: flush_when_full() casts its address */
    struct outbuf *out; /* `held`, or the dump's own output if there is one slot */
    const struct dump *dump;
    struct decode_slot *slot;
    const struct chunk *chunk;
    uint64_t shown;
    struct dump_listing *listing; /* allocated on first use */

    /* With filters_packets, the headings are delayed until a packet passes the filter. */
    bool buffer_line_pending;
    bool has_title;
    bool starts_after_repeated;
    char heading[128];
};

static void show_info(const struct recording *recording, struct outbuf *out)
{
    const word_list *info = &recording->info.words;
    AUTO_FREE struct info_word_name *names = xcalloc(info->count, sizeof *names);
    AUTO_FREE char *title = recording_title(recording);

    if (recording->decoder)
        recording->decoder->name_info(info, names);
    outbuf_line(out, "AUXTRACE_INFO type %" PRIu32 ": %s", recording->auxtrace_type, title);
    for (size_t i = 0; i < info->count; i++) {
        if (names[i].name)
            outbuf_line(out, names[i].hex ? "  %-19s %#" PRIx64 : "  %-19s %" PRIu64, names[i].name,
                        info->items[i]);
        else
            outbuf_line(out, "  Word %-14zu %#" PRIx64, i, info->items[i]);
    }
}

static void flush_held(struct slot_output *output)
{
    outbuf_write_through(output->dump->out, output->held.bytes, output->held.used);
    output->held.error = output->dump->out->error;
}

static void flush_when_full(struct outbuf *held)
{
    struct slot_output *output = (struct slot_output *)held;

    if (decode_slot_await_turn(output->slot))
        flush_held(output);
    else
        held->error = ECANCELED;
}

static void *open_slot(void *dump, struct decode_slot *slot, size_t slot_count)
{
    struct slot_output *output = xcalloc(1, sizeof *output);

    output->dump = dump;
    output->slot = slot;
    output->out = slot_count > 1 ? &output->held : output->dump->out;
    if (slot_count > 1)
        outbuf_init_in_memory(&output->held, HELD_TEXT_LIMIT / slot_count, flush_when_full);
    return output;
}

static void close_slot(void *work)
{
    struct slot_output *output = work;

    outbuf_free(&output->held);
    free(output->listing);
    free(output);
}

static void show_pending_headings(struct slot_output *output)
{
    const struct chunk *chunk = output->chunk;
    const struct stream_key key = chunk->key;

    if (output->dump->options->title) {
        if (!output->has_title)
            outbuf_line(output->out, "%s", output->dump->options->title);
        output->has_title = true;
        return;
    }
    if (output->buffer_line_pending) {
        outbuf_text(output->out, "\n");
        outbuf_line(output->out, "%s of %s %" PRId32 ", from offset %#" PRIx64,
                    chunk->in_sample ? "Sample" : "Buffer", key.cpu >= 0 ? "CPU" : "thread",
                    key.cpu >= 0 ? key.cpu : key.tid, chunk->stream_offset);
    }
    outbuf_text(output->out, output->heading);
    output->buffer_line_pending = false;
    output->heading[0] = '\0';
}

static bool wants_more(const struct slot_output *output)
{
    return output->shown < output->dump->options->limit && !output->out->error;
}

static bool wants_packet(const struct dump *dump, const struct packet *packet, int32_t cpu)
{
    if (dump->selection)
        return dump_selection_take(dump->selection, packet);
    return !dump->options->cpus || cpuset_has(dump->options->cpus, cpu);
}

static bool wants_chunk(void *context, const struct chunk *chunk)
{
    const struct dump *dump = context;

    return dump_selection_wants(dump->recording, dump->options, chunk);
}

static void begin_segment(void *work, const struct segment *segment, const struct chunk *previous)
{
    struct slot_output *output = work;
    const struct dump *dump = output->dump;
    const struct chunk *chunk = segment->chunk;

    output->held.used = 0;
    output->held.error = 0;
    output->chunk = chunk;
    output->starts_after_repeated = segment->opens_chunk && chunk->repeated;
    if (!segment->opens_chunk)
        return;

    const bool shares_heading = dump->decoder->packets.one_heading && chunk->continues &&
                                previous && previous->stream == chunk->stream;
    output->buffer_line_pending =
        !dump->options->json && !dump->recording->options.raw && !shares_heading;
    if (!dump->filters_packets)
        show_pending_headings(output);
}

static bool finish_segment(void *work, const struct segment *segment)
{
    struct slot_output *output = work;

    if (segment->skipped_bytes && !output->dump->options->json && !output->dump->filters_packets)
        outbuf_line(output->out, ". ... %" PRIu64 " bytes before the first sync point are skipped",
                    segment->skipped_bytes);
    if (output->out == &output->held)
        flush_held(output);
    return wants_more(output);
}

static void take_heading(void *work, const char *line, size_t length)
{
    struct slot_output *output = work;

    if (output->dump->options->json || length >= sizeof output->heading)
        return;
    *(char *)mempcpy(output->heading, line, length) = '\0';
    if (output->dump->filters_packets)
        return;
    show_pending_headings(output);
    if (output->starts_after_repeated)
        outbuf_line(output->out,
                    ". ... %" PRIu64 " bytes repeat the last snapshot, and are skipped",
                    output->chunk->repeated);
}

static size_t show_lines(void *work, void *state, const struct byte_range *range)
{
    enum { STEP = 256 };
    struct slot_output *output = work;
    size_t done = 0;

    if (range->offset + range->starts > UINT32_MAX)
        return 0;
    if (!output->listing)
        output->listing = xcalloc(1, sizeof *output->listing);
    for (size_t listed = STEP; listed >= STEP && done < range->starts; done += listed) {
        output->listing->out =
            outbuf_reserve(output->out, (size_t)STEP * LIST_GROWTH + PACKET_TEXT_LIMIT);
        listed = output->dump->decoder->packets.list(
            state,
            &(struct byte_range){range->bytes + done, MIN(range->starts - done, STEP),
                                 range->offset + done, range->position + done},
            output->listing);
        outbuf_commit(output->out, output->listing->out);
    }
    return done;
}

static bool show_line(void *work, const struct packet *packet, int32_t cpu)
{
    struct slot_output *output = work;
    const struct dump *dump = output->dump;

    if (dump->filters_packets) {
        if (!wants_packet(dump, packet, cpu) ||
            (dump->options->title && packet->kind == PACKET_PAD))
            return true;
        show_pending_headings(output);
    }
    outbuf_commit(output->out, dump->decoder->packets.write_line(
                                   outbuf_reserve(output->out, PACKET_TEXT_LIMIT), packet));
    output->shown += packet->kind != PACKET_PAD;
    return wants_more(output);
}

static void show_fields(struct json *json, const struct decoder *decoder,
                        const struct packet *packet)
{
    struct packet_field fields[PACKET_FIELD_LIMIT];
    const size_t count = packet->kind != PACKET_BAD && decoder->packets.get_fields
                             ? decoder->packets.get_fields(packet, fields)
                             : 0;

    for (const struct packet_field *field = fields; field < fields + count; field++) {
        if (field->style == FIELD_TEXT)
            json_string(json, field->key, field->text);
        else if (field->style == FIELD_HEX)
            json_hex(json, field->key, field->number);
        else
            json_number(json, field->key, field->number);
    }
}

static void show_bytes(struct json *json, const struct packet *packet)
{
    char hex[2 * PACKET_SIZE_LIMIT + 1];

    for (size_t i = 0; i < packet->size; i++)
        put_hex_byte(hex + 2 * i, packet->bytes[i]);
    hex[2 * (size_t)packet->size] = '\0';
    json_string(json, "bytes", packet->size ? hex : NULL);
}

static bool show_object(void *work, const struct packet *packet, int32_t cpu)
{
    struct slot_output *output = work;
    const struct dump *dump = output->dump;
    const char *const *names = dump->recording->decoder ? recording_kind_names(dump->recording)
                                                        : dump->decoder->packets.kind_names;
    struct json json = {.out = output->out, .one_line = true};

    if (!wants_packet(dump, packet, cpu) || packet->kind == PACKET_PAD)
        return true;
    json_open_object(&json, NULL);
    json_number(&json, "version", JSON_VERSION);
    if (cpu >= 0)
        json_signed(&json, "cpu", cpu);
    if (output->chunk->key.tid >= 0)
        json_signed(&json, "tid", output->chunk->key.tid);
    json_number(&json, "offset", packet->position);
    json_string(&json, "name", names[packet->kind]);
    show_bytes(&json, packet);
    show_fields(&json, dump->decoder, packet);
    json_close_object(&json);
    output->shown++;
    return wants_more(output);
}

static void list_packets(struct recording *recording, struct dump *dump)
{
    const struct dump_options *options = dump->options;
    const bool needs_each_packet = options->limit != UINT64_MAX || dump->filters_packets;
    const bool fast = dump->decoder->packets.list && !needs_each_packet && !options->json;
    const struct decode_visitor visitor = {
        .context = dump,
        .segment_size = DUMP_SEGMENT_SIZE,
        .needs_one_thread = needs_each_packet,
        .sink = {take_heading, fast ? show_lines : NULL, options->json ? show_object : show_line},
        .wants = wants_chunk,
        .open = open_slot,
        .close = close_slot,
        .begin = begin_segment,
        .finish = finish_segment,
    };

    decode_parallel(recording, dump->decoder, &visitor);
}

bool dump_recording(struct recording *recording, const struct dump_options *options,
                    struct outbuf *out)
{
    const struct decoder *decoder = recording->decoder ? recording->decoder : &hex_decoder;
    struct dump_selection selection;
    struct dump dump = {recording, decoder, options, out,
                        .selection =
                            dump_selection_is_needed(recording, options) ? &selection : NULL};
    bool has_packets = false;

    if (options->with_info && !options->json && recording->has_trace && !recording->options.raw)
        show_info(recording, out);
    if (!options->limit)
        return true;
    dump.filters_packets =
        dump.selection || options->title || (decoder->fragments && options->cpus);
    array_each (chunk, &recording->index.chunks)
        has_packets |= dump_selection_wants(recording, options, chunk);
    if (dump.selection) {
        dump_selection_begin(&selection, recording, decoder, options);
        has_packets = selection.runs.count;
    }
    if (has_packets)
        list_packets(recording, &dump);
    if (dump.selection)
        dump_selection_end(&selection, recording);
    return has_packets || !options->tids.count;
}
