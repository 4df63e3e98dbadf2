/* The Arm CoreSight decoder. It passes each fragment to OpenCSD, with the queue's trace IDs. */
#include "src/decode/cs_etm/cs_etm.h"

#include "pmu/base/number.h"
#include "pmu/base/perf_abi.h"
#include "pmu/base/text.h"
#include "src/decode/cs_etm/export.h"
#include "src/decode/cs_etm/opencsd.h"
#include "src/decode/dump_line.h"

#include <pthread.h>

/* Cached for each reader; a decoder takes about 40 KiB for each trace ID. */
enum { DECODER_LIMIT = 2 };

/* An OpenCSD decoder for either formatted frames with a trace ID map, or one source's raw trace. */
struct cached_decoder {
    const struct trace_id_map *map;
    const struct etm_source *raw_source;
    struct opencsd_options options;
    struct opencsd_decoder *decoder;
};

struct etm_session {
    etm_source_list sources;
    struct trace_id_map *maps; /* indexed by queue */
    size_t queue_count;

    pthread_mutex_t kinds_lock;
    const char *kind_names[PACKET_KIND_LIMIT + 1];
    size_t kind_count;
};

struct etm_reader {
    struct etm_session *session;
    struct cached_decoder decoders[DECODER_LIMIT];
    size_t decoders_made;

    struct fragment fragment;
    struct fragment_sink sink;
    struct opencsd_decoder *decoder;
    uint64_t position;
    uint8_t trace_id; /* that the formatter's next byte belongs to */
};

static void close_session(void *opened)
{
    struct etm_session *session = opened;

    for (size_t kind = PACKET_FIRST_OWN_KIND; kind < session->kind_count; kind++)
        free((char *)session->kind_names[kind]);
    free(session->sources.items);
    free(session->maps);
    free(session);
}

static void *open_session(const struct trace_layout *layout, char **error)
{
    struct etm_session *session = xcalloc(1, sizeof *session);
    const char *damage = etm_sources_read(layout->info, &session->sources, NULL);
    const char *why_unsupported = layout->queues.count ? opencsd_load() : NULL;

    pthread_mutex_init(&session->kinds_lock, NULL);
    session->kind_names[PACKET_BAD] = "BAD";
    session->kind_names[PACKET_PAD] = "PAD";
    session->kind_count = PACKET_FIRST_OWN_KIND;
    session->maps = xcalloc(layout->queues.count, sizeof *session->maps);
    session->queue_count = layout->queues.count;
    if (damage)
        *error =
            xasprintf("its CoreSight AUXTRACE_INFO record is damaged: %s. Record it again", damage);
    else if (why_unsupported)
        *error = xasprintf("cannot list CoreSight packets: %s", why_unsupported);
    else
        *error = trace_id_maps_build(session->maps, layout, &session->sources);
    if (!*error)
        return session;
    close_session(session);
    return NULL;
}

static char *list_ids(const void *opened)
{
    const struct etm_session *session = opened;
    char *text = NULL;

    for (unsigned id = 0; id < TRACE_ID_LIMIT; id++) {
        bool is_claimed = false;

        for (size_t queue = 0; queue < session->queue_count; queue++)
            is_claimed |= session->maps[queue].sources[id] != NULL;
        if (is_claimed)
            text_join(&text, ", ", "%#x", id);
    }
    return text ?: xstrdup("none");
}

static const char *const *kind_names(const void *session)
{
    return ((const struct etm_session *)session)->kind_names;
}

const etm_source_list *cs_etm_session_sources(const void *session)
{
    return &((const struct etm_session *)session)->sources;
}

const struct trace_id_map *cs_etm_session_map(const void *session, size_t queue)
{
    return &((const struct etm_session *)session)->maps[queue];
}

static void add_setup(const struct trace_info *info, const void *opened,
                      const raw_file_list *raw_files, struct tool_setup *setup)
{
    const struct etm_session *session = opened;

    (void)info;
    if (session)
        etm_export_snapshot(&session->sources, session->maps, raw_files, setup);
}

static void *open_reader(void *session)
{
    struct etm_reader *reader = xcalloc(1, sizeof *reader);

    reader->session = session;
    return reader;
}

static void close_reader(void *opened)
{
    struct etm_reader *reader = opened;

    for (size_t i = 0; i < DECODER_LIMIT; i++)
        opencsd_destroy(reader->decoders[i].decoder);
    free(reader);
}

/* Each packet name of OpenCSD gets a kind when the name first appears. */
static uint8_t kind_of(void *reader, const char *text, size_t length)
{
    struct etm_session *session = ((struct etm_reader *)reader)->session;
    AUTO_FREE char *name = xstrndup(text, length);
    size_t kind = PACKET_FIRST_OWN_KIND;

    pthread_mutex_lock(&session->kinds_lock);
    while (kind < session->kind_count && !streq(session->kind_names[kind], name))
        kind++;
    if (kind == session->kind_count && kind < PACKET_KIND_LIMIT)
        session->kind_names[session->kind_count++] = xstrdup(name);
    pthread_mutex_unlock(&session->kinds_lock);
    return kind < PACKET_KIND_LIMIT ? (uint8_t)kind : PACKET_BAD;
}

static void forward_packet(void *context, struct opencsd_packet *decoded)
{
    struct etm_reader *reader = context;
    const uint64_t start = reader->fragment.position;
    const struct packet packet = {
        .kind = decoded->kind,
        .state = decoded,
        .position = start + (uint32_t)(decoded->index - start),
    };

    reader->sink.packet(reader->sink.context, &packet, decoded->source->cpu);
}

static void skip(void *reader, size_t size)
{
    *((struct etm_reader *)reader)->sink.skipped_bytes += size;
}

/* Queues that share a sink have equal maps, and can share a decoder. */
static bool is_same_map(const struct trace_id_map *left, const struct trace_id_map *right)
{
    return left == right || (left && right && memcmp(left, right, sizeof *left) == 0);
}

static struct opencsd_decoder *find_decoder(struct etm_reader *reader, struct cached_decoder wanted)
{
    for (size_t i = 0; i < DECODER_LIMIT; i++) {
        const struct cached_decoder *cached = &reader->decoders[i];

        if (is_same_map(cached->map, wanted.map) && cached->raw_source == wanted.raw_source &&
            memcmp(&cached->options, &wanted.options, sizeof wanted.options) == 0)
            return cached->decoder;
    }

    struct cached_decoder *oldest = &reader->decoders[reader->decoders_made++ % DECODER_LIMIT];
    opencsd_destroy(oldest->decoder);
    *oldest = wanted;
    oldest->decoder =
        opencsd_create(wanted.map, wanted.raw_source, wanted.options,
                       (struct opencsd_output){reader, kind_of, forward_packet, skip});
    return oldest->decoder;
}

static void begin(void *opened, const struct fragment *fragment, const struct fragment_sink *sink)
{
    struct etm_reader *reader = opened;
    struct cached_decoder wanted = {.options = {sink->wants_text, sink->skipped_bytes != NULL}};

    if (fragment->raw)
        wanted.raw_source = etm_source_of_raw(&reader->session->sources, fragment->cpu);
    else
        wanted.map = &reader->session->maps[fragment->queue];
    reader->fragment = *fragment;
    reader->sink = *sink;
    reader->position = fragment->position;
    reader->trace_id = 0;
    reader->decoder = find_decoder(reader, wanted);
    opencsd_reset(reader->decoder);
}

/* OpenCSD drops the trace of an ID without a decoder in silence, so follow the formatter's IDs. */
static void count_unclaimed(struct etm_reader *reader, const uint8_t *bytes, size_t size)
{
    const struct trace_id_map *map = &reader->session->maps[reader->fragment.queue];
    struct unclaimed_trace *unclaimed = reader->sink.unclaimed;

    /* In a frame, an even byte whose low bit is set changes the ID. */
    for (size_t at = 0; at < size - size % FRAGMENT_FRAME_SIZE; at += 2) {
        const uint8_t id = reader->trace_id = bytes[at] & 1 ? bytes[at] >> 1 : reader->trace_id;

        if (id && id <= LAST_SOURCE_ID && !map->sources[id]) {
            unclaimed->first_id = unclaimed->first_id ?: id;
            unclaimed->bytes += 2;
        }
    }
}

static void feed(void *opened, const uint8_t *bytes, size_t size)
{
    struct etm_reader *reader = opened;

    if (!reader->fragment.raw)
        count_unclaimed(reader, bytes, size);

    /* After an OpenCSD error, report one frame as bad, reset the decoder and continue. */
    for (size_t done = 0; done < size; opencsd_reset(reader->decoder)) {
        done += opencsd_feed(reader->decoder, (uint32_t)(reader->position + done), bytes + done,
                             size - done);
        if (done == size)
            break;

        const struct packet bad = {.kind = PACKET_BAD,
                                   .size = size - done < FRAGMENT_FRAME_SIZE
                                               ? (uint32_t)(size - done)
                                               : FRAGMENT_FRAME_SIZE,
                                   .bytes = bytes + done,
                                   .offset = reader->position + done,
                                   .position = reader->position + done};
        reader->sink.packet(reader->sink.context, &bad, reader->fragment.cpu);
        done += bad.size;
    }
    reader->position += size;
}

static bool is_raw_by_default(const word_list *info)
{
    etm_source_list sources = {0};
    const bool is_ete =
        !etm_sources_read(info, &sources, NULL) && sources.items[0].protocol == ETM_PROTOCOL_ETE;

    free(sources.items);
    return is_ete;
}

static char *write_heading(const void *opened, char *out, const struct fragment *fragment)
{
    const struct etm_session *session = opened;
    const struct etm_source *source = etm_source_of_raw(&session->sources, fragment->cpu);
    char title[sizeof "CoreSight ETMV4I Trace"];

    *write_text(write_text(write_text(title, "CoreSight "), etm_protocol_name(source->protocol)),
                " Trace") = '\0';
    return dump_write_heading(out, title, fragment->size, true);
}

static char *write_line(char *out, const struct packet *packet)
{
    const struct opencsd_packet *decoded = packet->state;

    if (!decoded)
        return write_text(dump_write_bytes(out, packet, FRAGMENT_FRAME_SIZE), "Bad packet!\n");
    out = write_decimal(write_text(out, "\tIdx:"), decoded->index);
    out = write_text(write_hex(write_text(out, "; ID:"), decoded->trace_id, 1), ";\t");
    return write_text(mempcpy(out, decoded->text, strcspn(decoded->text, "\n")), "\n");
}

static size_t get_fields(const struct packet *packet, struct packet_field *fields)
{
    const struct opencsd_packet *decoded = packet->state;
    const char *address = strstr(decoded->text, "Addr=0x");
    uint64_t value;

    fields[0] = packet_field_text("text", decoded->text, strcspn(decoded->text, "\n"));
    fields[1] = packet_field_hex("trace_id", decoded->trace_id);
    if (!address)
        return 2;

    /* OpenCSD expands a compressed address, and prints question marks for unknown digits. */
    address += strlen("Addr=0x");
    if (!number_scan_digits(&address, 16, &value))
        return 2;
    fields[2] = packet_field_hex("address", value);
    return 3;
}

/* A kernel at EL2 puts the thread's ID in the VMID, and any other kernel in the context ID. */
static int32_t get_thread(const struct packet *packet)
{
    static const char *const labels[] = {"CID=0x", "CtxtID=0x", "VMID=0x"};
    const struct opencsd_packet *decoded = packet->state;
    int32_t tid = -1;

    for (size_t i = 0; decoded && tid <= 0 && i < COUNT_OF(labels); i++) {
        const char *digits = startswith(strstr(decoded->text, labels[i]) ?: "", labels[i]);
        uint64_t value;

        if (digits && number_scan_digits(&digits, 16, &value))
            tid = (int32_t)(value & INT32_MAX);
    }
    return tid;
}

/* TRBE writes raw trace to the AUX buffer. The other sinks copy formatted trace when they stop. */
static const struct aux_cause aux_causes[] = {
    {PERF_AUX_FLAG_COLLISION, AUX_ALWAYS, AUX_NO_LOSS, "sink_paused",
     "TRBE paused for its interrupt",
     "The trace can lack the few instructions that ran before each interrupt was taken. A larger "
     "aux_size (-m ,SIZE) makes the pauses rarer"},
    {PERF_AUX_FLAG_TRUNCATED, AUX_BEFORE_ANY_DATA, AUX_GAP_AFTER, "driver_failed",
     "a tracer failed to start",
     "Another session may hold the sink, or the tracer lacks a requested feature; see \"auxcap "
     "check\""},
    {PERF_AUX_FLAG_TRUNCATED | PERF_AUX_FLAG_CORESIGHT_FORMAT_RAW, AUX_ALWAYS, AUX_GAP_AFTER,
     "buffer_full", "a trace buffer was full", "Raise aux_size (-m ,SIZE), or trace less"},
    {PERF_AUX_FLAG_TRUNCATED, AUX_WITH_DATA, AUX_GAP_BEFORE, "buffer_full",
     "the sink overwrote its oldest trace",
     "ETR and ETF keep only the newest trace. Raise aux_size (-m ,SIZE) for an ETR, or trace less"},
    {PERF_AUX_FLAG_TRUNCATED, AUX_ALWAYS, AUX_GAP_AFTER, "restart_failed",
     "a tracer could not restart",
     "Another session held the sink, or the AUX buffer was full (-m ,SIZE)"},
    {0},
};

/* ETE can show the same TRCAUTHSTATUS and yet trace. */
static bool is_fused_off(const struct etm_source *source)
{
    enum { IMPLEMENTED_AND_DISABLED = 2 };

    return source->protocol == ETM_PROTOCOL_ETM4 &&
           bits(source->authstatus, 3, 2) == IMPLEMENTED_AND_DISABLED;
}

static void read_info(struct trace_info *info)
{
    enum { SNAPSHOT_MODE = 2 };
    etm_source_list sources = {0};
    bool is_disabled = !etm_sources_read(&info->words, &sources, NULL);

    array_each (source, &sources)
        is_disabled &= is_fused_off(source);
    free(sources.items);
    if (is_disabled) {
        info->disabled_cause = "TRCAUTHSTATUS says that non-secure trace is disabled";
        info->disabled_remedy = "The tracers are fused off or locked by the firmware. Use a device "
                                "or a firmware that permits non-invasive debug";
    }
    info->snapshots |= trace_info_word(info, SNAPSHOT_MODE) != 0;
    info->aux_causes = aux_causes;
}

static void name_info(const word_list *words, struct info_word_name *names)
{
    etm_source_list sources = {0};

    etm_sources_read(words, &sources, names);
    free(sources.items);
}

static const struct fragment_decoder fragments = {
    .open = open_session,
    .close = close_session,
    .list_ids = list_ids,
    .kind_names = kind_names,
    .is_raw_by_default = is_raw_by_default,
    .write_heading = write_heading,
    .open_reader = open_reader,
    .close_reader = close_reader,
    .begin = begin,
    .feed = feed,
};

const struct decoder cs_etm_decoder = {
    .name = "cs_etm",
    .title = "CoreSight",
    .auxtrace_type = 3,
    .read_info = read_info,
    .name_info = name_info,
    .fragments = &fragments,
    .packets =
        {
            .write_line = write_line,
            .get_fields = get_fields,
            .get_thread = get_thread,
        },
    .stats =
        {
            .roles = {.sync = "*ASYNC A_SYNC",
                      .overflow = "I_OVERFLOW",
                      .malformed = "*RESERVED* *BAD_*",
                      .flow = "*ATOM* P_HDR *ADDR*",
                      .branch = "*ATOM* P_HDR *ADDR*"},
        },
    .exports =
        {
            .perf_command = "perf script --itrace=b",
            .needs_code = true,
            .add_setup = add_setup,
        },
};
