#include "src/report/dump.h"

#include "src/decode/line.h"
#include "src/report/json.h"
#include "src/report/packets.h"

#include <inttypes.h>

struct dump {
    const struct recording *recording;
    const struct dump_options *options;
    struct out *out;
    const struct chunk *chunk;
    uint64_t shown;
};

static void show_info(const struct recording *recording, struct out *out)
{
    const struct decoder *decoder = recording->decoder;
    const struct info_word *known = decoder ? decoder->info_words : NULL;

    out_line(out, "%s (AUXTRACE_INFO type %" PRIu32 ")", decoder ? decoder->title : "Unknown trace",
             recording->auxtrace_type);
    for (size_t i = 0; i < recording->info.count; i++) {
        const uint64_t word = recording->info.items[i];

        if (known && known->name) {
            out_line(out, known->hex ? "  %-19s %#" PRIx64 : "  %-19s %" PRIu64, known->name, word);
            known++;
        } else {
            out_line(out, "  Word %-14zu %#" PRIx64, i, word);
        }
    }
}

static void show_heading(const struct dump *dump)
{
    const struct chunk *chunk = dump->chunk;
    const struct decoder *decoder = dump->recording->decoder;
    struct out *out = dump->out;

    if (!dump->recording->raw) {
        const bool per_cpu = chunk->owner.cpu >= 0;

        out_text(out, "\n");
        out_line(out, "%s %" PRId32 ", stream offset %#" PRIx64, per_cpu ? "CPU" : "Thread",
                 per_cpu ? chunk->owner.cpu : chunk->owner.tid, chunk->stream_offset);
    }
    if (decoder)
        out_commit(out,
                   decoder->write_heading(out_reserve(out, PACKET_TEXT_LIMIT), chunk->stored.size));
}

static bool wants_more(const struct dump *dump)
{
    return dump->shown < dump->options->limit && !dump->out->error;
}

static bool begin_chunk(void *context, const struct chunk *chunk)
{
    struct dump *dump = context;
    const struct cpuset *cpus = dump->options->cpus;

    if (!wants_more(dump) || (cpus && !cpuset_has(cpus, chunk->owner.cpu)))
        return false;
    dump->chunk = chunk;
    if (!dump->options->json)
        show_heading(dump);
    return true;
}

static bool show_line(void *context, const struct packet *packet)
{
    struct dump *dump = context;
    char *line = out_reserve(dump->out, PACKET_TEXT_LIMIT);

    out_commit(dump->out, dump->recording->decoder->write_line(line, packet));
    dump->shown += packet->kind != PACKET_PAD;
    return wants_more(dump);
}

static void show_fields(struct json *json, const struct decoder *decoder,
                        const struct packet *packet)
{
    struct packet_field fields[PACKET_FIELD_LIMIT];
    const size_t count = decoder->get_fields(packet, fields);

    for (const struct packet_field *field = fields; field < fields + count; field++) {
        if (field->style == FIELD_TEXT)
            json_string(json, field->key, field->text);
        else if (field->style == FIELD_HEX)
            json_hex(json, field->key, field->number);
        else
            json_number(json, field->key, field->number);
    }
}

static bool show_object(void *context, const struct packet *packet)
{
    struct dump *dump = context;
    const struct decoder *decoder = dump->recording->decoder;
    const struct owner owner = dump->chunk->owner;
    struct json json = {.out = dump->out, .one_line = true};
    char hex[2 * PACKET_SIZE_LIMIT + 1];

    if (packet->kind == PACKET_PAD)
        return true;
    for (size_t i = 0; i < packet->size; i++)
        write_hex(hex + 2 * i, packet->bytes[i], 2);
    hex[2 * (size_t)packet->size] = '\0';

    json_open_object(&json, NULL);
    json_number(&json, "version", JSON_VERSION);
    if (owner.cpu >= 0)
        json_signed(&json, "cpu", owner.cpu);
    if (owner.tid >= 0)
        json_signed(&json, "tid", owner.tid);
    json_number(&json, "offset", dump->chunk->stream_offset + packet->offset);
    json_string(&json, "name", decoder->kind_names[packet->kind]);
    json_string(&json, "bytes", hex);
    show_fields(&json, decoder, packet);
    json_close_object(&json);
    dump->shown++;
    return wants_more(dump);
}

void dump_recording(struct recording *recording, const struct dump_options *options,
                    struct out *out)
{
    struct dump dump = {.recording = recording, .options = options, .out = out};

    if (options->with_info && !options->json && recording->has_trace && !recording->raw)
        show_info(recording, out);
    walk_packets(recording, &(struct packet_visitor){&dump, begin_chunk,
                                                     options->json ? show_object : show_line});
}
