/* Arm CoreSight: gives each fragment to a lister that knows its queue's trace IDs. */
#include "pmu/base/number.h"
#include "pmu/base/text.h"
#include "src/decode/cs_etm/opencsd.h"
#include "src/decode/cs_etm/export.h"
#include "src/decode/dump_line.h"

#include <pthread.h>

enum { LISTER_LIMIT = 2 }; /* that a reader keeps: one takes some 40 KiB for each trace ID */

/* What a lister was made for: frames under a map, or one source's raw trace. */
struct cached_lister {
    const struct id_map *map;
    const struct source *raw_source;
    struct lister_options options;
    struct lister *lister;
};

struct session {
    source_list sources;
    struct id_map *maps; /* by queue */

    pthread_mutex_t kinds_lock;
    const char *kind_names[PACKET_KIND_LIMIT + 1];
    size_t kind_count;
};

struct reader {
    struct session *session;
    struct cached_lister listers[LISTER_LIMIT];
    size_t listers_made;

    struct fragment fragment;
    struct fragment_sink sink;
    struct lister *lister;
    uint64_t position;
};

static void close_session(void *opened)
{
    struct session *session = opened;

    for (size_t kind = PACKET_FIRST_OWN_KIND; kind < session->kind_count; kind++)
        free((char *)session->kind_names[kind]);
    free(session->sources.items);
    free(session->maps);
    free(session);
}

static void *open_session(const struct trace_layout *layout, const char *name,
                          struct problems *problems)
{
    struct session *session = xcalloc(1, sizeof *session);
    const char *fault = sources_read(layout->info, &session->sources, NULL);
    const char *obstacle = layout->queues.count ? lister_load() : NULL;

    pthread_mutex_init(&session->kinds_lock, NULL);
    session->kind_names[PACKET_BAD] = "BAD";
    session->kind_names[PACKET_PAD] = "PAD";
    session->kind_count = PACKET_FIRST_OWN_KIND;
    session->maps = xcalloc(layout->queues.count, sizeof *session->maps);
    if (fault)
        fail(problems, name, "its CoreSight AUXTRACE_INFO record is damaged: %s. Record it again",
             fault);
    else if (obstacle)
        fail(problems, name, "cannot list CoreSight packets: %s", obstacle);
    else if (id_maps_build(session->maps, layout, &session->sources, name, problems))
        return session;
    close_session(session);
    return NULL;
}

static const char *const *kind_names(const void *session)
{
    return ((const struct session *)session)->kind_names;
}

static void describe(const void *opened, const extract_list *extracts, struct tool_setup *setup)
{
    const struct session *session = opened;

    snapshot_describe(&session->sources, session->maps, extracts, setup);
}

static void *open_reader(void *session)
{
    struct reader *reader = xcalloc(1, sizeof *reader);

    reader->session = session;
    return reader;
}

static void close_reader(void *opened)
{
    struct reader *reader = opened;

    for (size_t i = 0; i < LISTER_LIMIT; i++)
        lister_destroy(reader->listers[i].lister);
    free(reader);
}

/* OpenCSD's names become kinds as they turn up. */
static uint8_t kind_of(void *reader, const char *text, size_t length)
{
    struct session *session = ((struct reader *)reader)->session;
    AUTO_FREE char *name = xstrndup(text, length);
    size_t kind = PACKET_FIRST_OWN_KIND;

    pthread_mutex_lock(&session->kinds_lock);
    while (kind < session->kind_count && !same_text(session->kind_names[kind], name))
        kind++;
    if (kind == session->kind_count && kind < PACKET_KIND_LIMIT)
        session->kind_names[session->kind_count++] = xstrdup(name);
    pthread_mutex_unlock(&session->kinds_lock);
    return kind < PACKET_KIND_LIMIT ? (uint8_t)kind : PACKET_BAD;
}

static void pass_on(void *context, struct listed_packet *listed)
{
    struct reader *reader = context;
    const uint64_t start = reader->fragment.position;
    const struct packet packet = {
        .kind = listed->kind,
        .state = listed,
        .position = start + (uint32_t)(listed->index - start),
    };

    reader->sink.packet(reader->sink.context, &packet, listed->source->cpu);
}

static void skip(void *reader, size_t size)
{
    *((struct reader *)reader)->sink.skipped_bytes += size;
}

/* The queues of one sink have equal maps. */
static bool is_same_map(const struct id_map *left, const struct id_map *right)
{
    return left == right || (left && right && memcmp(left, right, sizeof *left) == 0);
}

static struct lister *find_lister(struct reader *reader, struct cached_lister wanted)
{
    for (size_t i = 0; i < LISTER_LIMIT; i++) {
        const struct cached_lister *cached = &reader->listers[i];

        if (is_same_map(cached->map, wanted.map) && cached->raw_source == wanted.raw_source &&
            memcmp(&cached->options, &wanted.options, sizeof wanted.options) == 0)
            return cached->lister;
    }

    struct cached_lister *oldest = &reader->listers[reader->listers_made++ % LISTER_LIMIT];
    lister_destroy(oldest->lister);
    *oldest = wanted;
    oldest->lister = lister_create(wanted.map, wanted.raw_source, wanted.options,
                                   (struct lister_output){reader, kind_of, pass_on, skip});
    return oldest->lister;
}

static void begin(void *opened, const struct fragment *fragment, const struct fragment_sink *sink)
{
    struct reader *reader = opened;
    struct cached_lister wanted = {.options = {sink->wants_text, sink->skipped_bytes != NULL}};

    if (fragment->raw)
        wanted.raw_source = source_of_raw(&reader->session->sources, fragment->cpu);
    else
        wanted.map = &reader->session->maps[fragment->queue];
    reader->fragment = *fragment;
    reader->sink = *sink;
    reader->position = fragment->position;
    reader->lister = find_lister(reader, wanted);
    lister_reset(reader->lister);
}

static void feed(void *opened, const uint8_t *bytes, size_t size)
{
    struct reader *reader = opened;

    /* Where OpenCSD gives up, a frame's worth is bad, and it starts afresh after that. */
    for (size_t done = 0; done < size; lister_reset(reader->lister)) {
        done += lister_feed(reader->lister, (uint32_t)(reader->position + done), bytes + done,
                            size - done);
        if (done == size)
            break;

        const struct packet bad = {.kind = PACKET_BAD,
                                   .size = size - done < FRAME_SIZE ? (uint32_t)(size - done)
                                                                    : FRAME_SIZE,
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
    source_list sources = {0};
    const bool is_ete =
        !sources_read(info, &sources, NULL) && sources.items[0].protocol == PROTOCOL_ETE;

    free(sources.items);
    return is_ete;
}

static char *write_heading(const void *opened, char *out, const struct fragment *fragment)
{
    const struct session *session = opened;
    const struct source *source = source_of_raw(&session->sources, fragment->cpu);
    char title[sizeof "CoreSight ETMV4I Trace"];

    *write_text(write_text(write_text(title, "CoreSight "), protocol_name(source->protocol)),
                " Trace") = '\0';
    return write_size_heading(out, title, fragment->size, true);
}

static char *write_line(char *out, const struct packet *packet)
{
    const struct listed_packet *listed = packet->state;

    if (!listed)
        return write_text(write_packet_bytes(out, packet, FRAME_SIZE), "Bad packet!\n");
    out = write_decimal(write_text(out, "\tIdx:"), listed->index);
    out = write_text(write_hex(write_text(out, "; ID:"), listed->trace_id, 1), ";\t");
    return write_text(mempcpy(out, listed->text, strcspn(listed->text, "\n")), "\n");
}

static size_t get_fields(const struct packet *packet, struct packet_field *fields)
{
    const struct listed_packet *listed = packet->state;
    const char *address = strstr(listed->text, "Addr=0x");
    uint64_t value;

    fields[0] = text_field("text", listed->text, strcspn(listed->text, "\n"));
    fields[1] = hex_field("trace_id", listed->trace_id);
    if (!address)
        return 2;

    /* OpenCSD completes a short address, and has question marks for digits that it lacks. */
    address += strlen("Addr=0x");
    if (!scan_digits(&address, 16, &value))
        return 2;
    fields[2] = hex_field("address", value);
    return 3;
}

static void read_info(struct trace_facts *facts)
{
    enum { SNAPSHOT_MODE = 2 };

    facts->snapshots |= info_word(facts, SNAPSHOT_MODE) != 0;
}

static void name_info(const word_list *words, struct info_word *names)
{
    source_list sources = {0};

    sources_read(words, &sources, names);
    free(sources.items);
}

static const struct fragment_decoder fragments = {
    .open = open_session,
    .close = close_session,
    .kind_names = kind_names,
    .is_raw_by_default = is_raw_by_default,
    .write_heading = write_heading,
    .describe = describe,
    .open_reader = open_reader,
    .close_reader = close_reader,
    .begin = begin,
    .feed = feed,
};

const struct decoder cs_etm_decoder = {
    .name = "cs_etm",
    .title = "CoreSight",
    .auxtrace_type = 3,
    .roles = {.sync = "*ASYNC A_SYNC",
              .overflow = "I_OVERFLOW",
              .malformed = "*RESERVED* *BAD_*",
              .flow = "*ATOM* P_HDR *ADDR*"},
    .perf_command = "perf script --itrace=b",
    .needs_code = true,
    .read_info = read_info,
    .name_info = name_info,
    .write_line = write_line,
    .get_fields = get_fields,
    .fragments = &fragments,
};
