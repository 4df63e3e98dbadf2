/* Arm CoreSight: gives each fragment to a lister that knows its queue's trace IDs. */
#include "pmu/base/text.h"
#include "src/decode/cs_etm/lister.h"
#include "src/decode/line.h"

enum {
    LISTER_LIMIT = 32, /* kept at a time */
    FRAME_SIZE = 16,
    NAME_SLOTS = 4 * PACKET_KIND_LIMIT,
};

/* What a lister was made for: frames under a map, or one source's raw trace. */
struct cached_lister {
    const struct id_map *map;
    const struct source *raw_source;
    bool with_lines;
    struct lister *lister;
};

struct session {
    source_list sources;
    struct id_map *maps; /* by queue */
    struct cached_lister listers[LISTER_LIMIT];
    size_t listers_made;

    const char *kind_names[PACKET_KIND_LIMIT + 1];
    size_t kind_count;
    uint8_t kinds_by_hash[NAME_SLOTS]; /* 0 is an empty slot */

    struct fragment fragment;
    struct fragment_sink sink;
    struct lister *lister;
    uint64_t position;
};

static void close_session(void *opened)
{
    struct session *session = opened;

    for (size_t i = 0; i < LISTER_LIMIT; i++)
        lister_destroy(session->listers[i].lister);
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

/* OpenCSD's names become kinds as they turn up. */
static uint8_t kind_of(struct session *session, const char *name, size_t length)
{
    size_t slot = 0;

    for (size_t i = 0; i < length; i++)
        slot = slot * 31 + (uint8_t)name[i];
    for (slot %= NAME_SLOTS; session->kinds_by_hash[slot]; slot = (slot + 1) % NAME_SLOTS) {
        const char *known = session->kind_names[session->kinds_by_hash[slot]];

        if (strncmp(known, name, length) == 0 && !known[length])
            return session->kinds_by_hash[slot];
    }
    if (session->kind_count == PACKET_KIND_LIMIT)
        return PACKET_BAD;
    session->kind_names[session->kind_count] = xstrndup(name, length);
    return session->kinds_by_hash[slot] = (uint8_t)session->kind_count++;
}

static void pass_on(void *context, const struct listed_packet *listed)
{
    struct session *session = context;
    const uint64_t start = session->fragment.position;
    const struct packet packet = {
        .kind = kind_of(session, listed->name, listed->name_length),
        .state = listed,
        .position = start + (uint32_t)(listed->index - start),
    };

    session->sink.packet(session->sink.context, &packet, listed->source->cpu);
}

/* Raw trace has no IDs, so it is that of the CPU that wrote it. */
static const struct source *source_of(const struct session *session,
                                      const struct fragment *fragment)
{
    const struct source *source = source_of_cpu(&session->sources, fragment->cpu);

    return source ? source : session->sources.items;
}

static struct lister *find_lister(struct session *session, struct cached_lister wanted)
{
    for (size_t i = 0; i < LISTER_LIMIT; i++) {
        const struct cached_lister *cached = &session->listers[i];

        if (cached->map == wanted.map && cached->raw_source == wanted.raw_source &&
            cached->with_lines == wanted.with_lines)
            return cached->lister;
    }

    struct cached_lister *oldest = &session->listers[session->listers_made++ % LISTER_LIMIT];
    lister_destroy(oldest->lister);
    *oldest = wanted;
    oldest->lister = lister_create(wanted.map, wanted.raw_source, wanted.with_lines,
                                   (struct lister_output){session, pass_on});
    return oldest->lister;
}

static void begin(void *opened, const struct fragment *fragment, const struct fragment_sink *sink)
{
    struct session *session = opened;
    struct cached_lister wanted = {.with_lines = sink->wants_text};

    if (fragment->raw)
        wanted.raw_source = source_of(session, fragment);
    else
        wanted.map = &session->maps[fragment->queue];
    session->fragment = *fragment;
    session->sink = *sink;
    session->position = fragment->position;
    session->lister = find_lister(session, wanted);
    lister_reset(session->lister);
}

static void feed(void *opened, const uint8_t *bytes, size_t size)
{
    struct session *session = opened;

    /* Where OpenCSD gives up, a frame's worth is bad, and it starts afresh after that. */
    for (size_t done = 0; done < size; lister_reset(session->lister)) {
        done += lister_feed(session->lister, (uint32_t)(session->position + done), bytes + done,
                            size - done);
        if (done == size)
            break;

        const struct packet bad = {.kind = PACKET_BAD,
                                   .size = size - done < FRAME_SIZE ? (uint32_t)(size - done)
                                                                    : FRAME_SIZE,
                                   .bytes = bytes + done,
                                   .offset = session->position + done,
                                   .position = session->position + done};
        session->sink.packet(session->sink.context, &bad, session->fragment.cpu);
        done += bad.size;
    }
    session->position += size;
}

static bool is_raw_by_default(const word_list *info)
{
    source_list sources = {0};
    const bool is_ete =
        !sources_read(info, &sources, NULL) && sources.items[0].protocol == PROTOCOL_ETE;

    free(sources.items);
    return is_ete;
}

static char *write_heading(const void *session, char *out, const struct fragment *fragment)
{
    char title[sizeof "CoreSight ETMV4I Trace"];

    *write_text(write_text(write_text(title, "CoreSight "),
                           protocol_name(source_of(session, fragment)->protocol)),
                " Trace") = '\0';
    return write_size_heading(out, title, fragment->size, true);
}

static char *write_line(char *out, const struct packet *packet)
{
    const struct listed_packet *listed = packet->state;

    if (!listed)
        return write_text(write_packet_bytes(out, packet, FRAME_SIZE), "Bad packet!\n");
    return write_text(write_text(write_text(out, "\t"), listed->line), "\n");
}

static size_t get_fields(const struct packet *packet, struct packet_field *fields)
{
    const struct listed_packet *listed = packet->state;

    fields[0] = text_field("text", listed->name, strlen(listed->name));
    return 1;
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
    .begin = begin,
    .feed = feed,
};

const struct decoder cs_etm_decoder = {
    .name = "cs_etm",
    .title = "CoreSight",
    .auxtrace_type = 3,
    .name_info = name_info,
    .write_line = write_line,
    .get_fields = get_fields,
    .fragments = &fragments,
};
