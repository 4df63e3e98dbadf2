#include "src/report/dump.h"

#include "src/decode/line.h"
#include "src/report/json.h"
#include "src/report/packets.h"

#include <inttypes.h>

struct dump {
    const struct recording *recording;
    const struct decoder *decoder;
    const struct dump_options *options;
    struct out *out;
    const struct chunk *chunk;
    uint64_t shown;

    /* Where buffers mix CPUs and only some are wanted, headings wait for a packet of theirs. */
    bool filters_packets;
    bool owner_is_due;
    char heading[128];
};

static void show_info(const struct recording *recording, struct out *out)
{
    AUTO_FREE struct info_word *names = xcalloc(recording->info.count, sizeof *names);
    AUTO_FREE char *title = recording_title(recording);

    if (recording->decoder)
        recording->decoder->name_info(&recording->info, names);
    out_line(out, "AUXTRACE_INFO type %" PRIu32 ": %s", recording->auxtrace_type, title);
    for (size_t i = 0; i < recording->info.count; i++) {
        const uint64_t word = recording->info.items[i];

        if (names[i].name)
            out_line(out, names[i].hex ? "  %-19s %#" PRIx64 : "  %-19s %" PRIu64, names[i].name,
                     word);
        else
            out_line(out, "  Word %-14zu %#" PRIx64, i, word);
    }
}

static void show_due_headings(struct dump *dump)
{
    const struct owner owner = dump->chunk->owner;

    if (dump->owner_is_due) {
        out_text(dump->out, "\n");
        out_line(dump->out, "Buffer of %s %" PRId32 ", from offset %#" PRIx64,
                 owner.cpu >= 0 ? "CPU" : "thread", owner.cpu >= 0 ? owner.cpu : owner.tid,
                 dump->chunk->stream_offset);
    }
    out_text(dump->out, dump->heading);
    dump->owner_is_due = false;
    dump->heading[0] = '\0';
}

static bool wants_more(const struct dump *dump)
{
    return dump->shown < dump->options->limit && !dump->out->error;
}

static bool wants_cpu(const struct dump *dump, int32_t cpu)
{
    return !dump->options->cpus || cpuset_has(dump->options->cpus, cpu);
}

static bool begin_chunk(void *context, const struct chunk *chunk)
{
    struct dump *dump = context;

    if (!wants_more(dump) || (!dump->filters_packets && !wants_cpu(dump, chunk->owner.cpu)))
        return false;

    const bool goes_on = dump->decoder->one_heading && chunk->continues && dump->chunk &&
                         dump->chunk->stream == chunk->stream;
    dump->chunk = chunk;
    dump->owner_is_due = !dump->options->json && !dump->recording->raw && !goes_on;
    if (!dump->filters_packets)
        show_due_headings(dump);
    return true;
}

static void take_heading(void *context, const char *line, size_t length)
{
    struct dump *dump = context;

    if (dump->options->json || length >= sizeof dump->heading)
        return;
    *(char *)mempcpy(dump->heading, line, length) = '\0';
    if (!dump->filters_packets)
        show_due_headings(dump);
}

static bool show_line(void *context, const struct packet *packet, int32_t cpu)
{
    struct dump *dump = context;

    if (dump->filters_packets) {
        if (!wants_cpu(dump, cpu))
            return true;
        show_due_headings(dump);
    }
    out_commit(dump->out,
               dump->decoder->write_line(out_reserve(dump->out, PACKET_TEXT_LIMIT), packet));
    dump->shown += packet->kind != PACKET_PAD;
    return wants_more(dump);
}

static void show_fields(struct json *json, const struct decoder *decoder,
                        const struct packet *packet)
{
    struct packet_field fields[PACKET_FIELD_LIMIT];
    const size_t count =
        packet->kind != PACKET_BAD && decoder->get_fields ? decoder->get_fields(packet, fields) : 0;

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
        write_hex(hex + 2 * i, packet->bytes[i], 2);
    hex[2 * (size_t)packet->size] = '\0';
    json_string(json, "bytes", packet->size ? hex : NULL);
}

static bool show_object(void *context, const struct packet *packet, int32_t cpu)
{
    struct dump *dump = context;
    const char *const *names = dump->recording->decoder ? recording_kind_names(dump->recording)
                                                        : dump->decoder->kind_names;
    struct json json = {.out = dump->out, .one_line = true};

    if (packet->kind == PACKET_PAD || !wants_cpu(dump, cpu))
        return true;
    json_open_object(&json, NULL);
    json_number(&json, "version", JSON_VERSION);
    if (cpu >= 0)
        json_signed(&json, "cpu", cpu);
    if (dump->chunk->owner.tid >= 0)
        json_signed(&json, "tid", dump->chunk->owner.tid);
    json_number(&json, "offset", packet->position);
    json_string(&json, "name", names[packet->kind]);
    show_bytes(&json, packet);
    show_fields(&json, dump->decoder, packet);
    json_close_object(&json);
    dump->shown++;
    return wants_more(dump);
}

void dump_recording(struct recording *recording, const struct dump_options *options,
                    struct out *out)
{
    const struct decoder *decoder = recording->decoder ? recording->decoder : &hex_decoder;
    struct dump dump = {.recording = recording,
                        .decoder = decoder,
                        .options = options,
                        .out = out,
                        .filters_packets = decoder->fragments && options->cpus};

    if (options->with_info && !options->json && recording->has_trace && !recording->raw)
        show_info(recording, out);
    walk_packets(recording, decoder,
                 &(struct packet_visitor){&dump, begin_chunk, take_heading,
                                          options->json ? show_object : show_line});
}
