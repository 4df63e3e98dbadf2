#include "src/report/dump.h"

#include "src/decode/dump_line.h"
#include "src/util/json.h"
#include "src/trace/packets/decode_parallel.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/param.h>

enum {
    PIECE_SIZE = 32 * 1024,
    TEXT_ROOM = 32 * 1024 * 1024, /* for all desks together */
};

struct dump {
    const struct recording *recording;
    const struct decoder *decoder;
    const struct dump_options *options;
    struct out *out;
    bool filters_packets; /* buffers mix CPUs, and only some are wanted */
};

/* A desk's text. What lasts from piece to piece is used only when there is just one desk. */
struct page {
    struct out held; /* first, so that it leads back to the page */
    struct out *out; /* `held`, or with one desk the dump's own */
    const struct dump *dump;
    struct desk *desk;
    const struct chunk *chunk;
    uint64_t shown;
    struct listing *listing; /* made when it is first needed */

    /* With a filter, headings wait for a packet that passes it. */
    bool owner_is_due;
    char heading[128];
};

static void show_info(const struct recording *recording, struct out *out)
{
    const word_list *info = &recording->facts.info;
    AUTO_FREE struct info_word *names = xcalloc(info->count, sizeof *names);
    AUTO_FREE char *title = recording_title(recording);

    if (recording->decoder)
        recording->decoder->name_info(info, names);
    out_line(out, "AUXTRACE_INFO type %" PRIu32 ": %s", recording->auxtrace_type, title);
    for (size_t i = 0; i < info->count; i++) {
        if (names[i].name)
            out_line(out, names[i].hex ? "  %-19s %#" PRIx64 : "  %-19s %" PRIu64, names[i].name,
                     info->items[i]);
        else
            out_line(out, "  Word %-14zu %#" PRIx64, i, info->items[i]);
    }
}

static void pass_on(struct page *page)
{
    out_write_through(page->dump->out, page->held.bytes, page->held.used);
    page->held.error = page->dump->out->error;
}

static void pass_on_early(struct out *held)
{
    struct page *page = (struct page *)held;

    if (desk_await_turn(page->desk))
        pass_on(page);
    else
        held->error = ECANCELED;
}

static void *open_page(void *dump, struct desk *desk, size_t desk_count)
{
    struct page *page = xcalloc(1, sizeof *page);

    page->dump = dump;
    page->desk = desk;
    page->out = desk_count > 1 ? &page->held : page->dump->out;
    if (desk_count > 1)
        out_hold(&page->held, TEXT_ROOM / desk_count, pass_on_early);
    return page;
}

static void close_page(void *work)
{
    struct page *page = work;

    out_free(&page->held);
    free(page->listing);
    free(page);
}

static void show_due_headings(struct page *page)
{
    const struct chunk *chunk = page->chunk;
    const struct owner owner = chunk->owner;

    if (page->owner_is_due) {
        out_text(page->out, "\n");
        out_line(page->out, "%s of %s %" PRId32 ", from offset %#" PRIx64,
                 chunk->in_sample ? "Sample" : "Buffer", owner.cpu >= 0 ? "CPU" : "thread",
                 owner.cpu >= 0 ? owner.cpu : owner.tid, chunk->stream_offset);
    }
    out_text(page->out, page->heading);
    page->owner_is_due = false;
    page->heading[0] = '\0';
}

static bool wants_more(const struct page *page)
{
    return page->shown < page->dump->options->limit && !page->out->error;
}

static bool wants_cpu(const struct dump *dump, int32_t cpu)
{
    return !dump->options->cpus || cpuset_has(dump->options->cpus, cpu);
}

static bool wants_chunk(void *context, const struct chunk *chunk)
{
    const struct dump *dump = context;

    return dump->filters_packets || wants_cpu(dump, chunk->owner.cpu);
}

static void begin_page(void *work, const struct piece *piece, const struct chunk *before)
{
    struct page *page = work;
    const struct dump *dump = page->dump;
    const struct chunk *chunk = piece->chunk;

    page->held.used = 0;
    page->held.error = 0;
    page->chunk = chunk;
    if (!piece->opens_chunk)
        return;

    const bool goes_on =
        dump->decoder->one_heading && chunk->continues && before && before->stream == chunk->stream;
    page->owner_is_due = !dump->options->json && !dump->recording->options.raw && !goes_on;
    if (!dump->filters_packets)
        show_due_headings(page);
}

static bool finish_page(void *work, const struct piece *piece)
{
    struct page *page = work;

    if (piece->skipped_bytes && !page->dump->options->json && !page->dump->filters_packets)
        out_line(page->out, ". ... %" PRIu64 " bytes before the first sync point are skipped",
                 piece->skipped_bytes);
    if (page->out == &page->held)
        pass_on(page);
    return wants_more(page);
}

static void take_heading(void *work, const char *line, size_t length)
{
    struct page *page = work;

    if (page->dump->options->json || length >= sizeof page->heading)
        return;
    *(char *)mempcpy(page->heading, line, length) = '\0';
    if (!page->dump->filters_packets)
        show_due_headings(page);
    if (page->chunk->repeated)
        out_line(page->out, ". ... %" PRIu64 " bytes repeat the last snapshot, and are skipped",
                 page->chunk->repeated);
}

static size_t show_lines(void *work, void *state, const struct stretch *stretch)
{
    enum { STEP = 256 };
    struct page *page = work;
    size_t done = 0;

    if (stretch->offset + stretch->starts > UINT32_MAX)
        return 0;
    if (!page->listing)
        page->listing = xcalloc(1, sizeof *page->listing);
    for (size_t listed = STEP; listed >= STEP && done < stretch->starts; done += listed) {
        page->listing->out = out_reserve(page->out, (size_t)STEP * LIST_GROWTH + PACKET_TEXT_LIMIT);
        listed = page->dump->decoder->list(
            state,
            &(struct stretch){stretch->bytes + done, MIN(stretch->starts - done, STEP),
                              stretch->offset + done, stretch->position + done},
            page->listing);
        out_commit(page->out, page->listing->out);
    }
    return done;
}

static bool show_line(void *work, const struct packet *packet, int32_t cpu)
{
    struct page *page = work;
    const struct dump *dump = page->dump;

    if (dump->filters_packets) {
        if (!wants_cpu(dump, cpu))
            return true;
        show_due_headings(page);
    }
    out_commit(page->out,
               dump->decoder->write_line(out_reserve(page->out, PACKET_TEXT_LIMIT), packet));
    page->shown += packet->kind != PACKET_PAD;
    return wants_more(page);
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
        put_hex_byte(hex + 2 * i, packet->bytes[i]);
    hex[2 * (size_t)packet->size] = '\0';
    json_string(json, "bytes", packet->size ? hex : NULL);
}

static bool show_object(void *work, const struct packet *packet, int32_t cpu)
{
    struct page *page = work;
    const struct dump *dump = page->dump;
    const char *const *names = dump->recording->decoder ? recording_kind_names(dump->recording)
                                                        : dump->decoder->kind_names;
    struct json json = {.out = page->out, .one_line = true};

    if (packet->kind == PACKET_PAD || !wants_cpu(dump, cpu))
        return true;
    json_open_object(&json, NULL);
    json_number(&json, "version", JSON_VERSION);
    if (cpu >= 0)
        json_signed(&json, "cpu", cpu);
    if (page->chunk->owner.tid >= 0)
        json_signed(&json, "tid", page->chunk->owner.tid);
    json_number(&json, "offset", packet->position);
    json_string(&json, "name", names[packet->kind]);
    show_bytes(&json, packet);
    show_fields(&json, dump->decoder, packet);
    json_close_object(&json);
    page->shown++;
    return wants_more(page);
}

void dump_recording(struct recording *recording, const struct dump_options *options,
                    struct out *out)
{
    const struct decoder *decoder = recording->decoder ? recording->decoder : &hex_decoder;
    const bool has_limit = options->limit != UINT64_MAX;
    const bool in_bulk = decoder->list && !has_limit && !options->json;
    struct dump dump = {recording, decoder, options, out, decoder->fragments && options->cpus};
    const struct walk_visitor visitor = {
        .context = &dump,
        .piece_size = PIECE_SIZE,
        .needs_one_thread = has_limit || dump.filters_packets,
        .sink = {take_heading, in_bulk ? show_lines : NULL,
                 options->json ? show_object : show_line},
        .wants = wants_chunk,
        .open = open_page,
        .close = close_page,
        .begin = begin_page,
        .finish = finish_page,
    };

    if (options->with_info && !options->json && recording->has_trace && !recording->options.raw)
        show_info(recording, out);
    if (options->limit)
        walk_trace(recording, decoder, &visitor);
}
