#include "src/report/summary/stats.h"

#include "src/report/search.h"
#include "src/trace/streams.h"
#include "src/report/summary/stats_time.h"
#include "src/trace/packets/decode_parallel.h"

#include <sys/param.h>

enum {
    PIECE_SIZE = 256 * 1024,
    MARKS_WANTED = 4096, /* enough for a smooth timeline */
};

/* What all desks add up to. */
struct counting {
    struct recording *recording;
    struct tally *tally;
    struct timing timing;
    uint64_t last_targets_ticks;
};

/* The packets of a CPU that wrote into another's buffer, or into a thread's. */
struct maker {
    int32_t cpu;
    uint64_t packets[PACKET_KIND_LIMIT];
};

struct sheet {
    struct counting *counting;
    const struct decoder *decoder;
    int32_t cpu; /* of the buffer */
    struct gleanings gleanings;
    ARRAY_OF(struct maker) makers;
};

/* A row starts with its owner, so one comparison serves both. */
static int compare_owner_items(const void *left, const void *right)
{
    return compare_owners(*(const struct owner *)left, *(const struct owner *)right);
}

struct tally_row *tally_find_row(const struct tally *tally, struct owner owner)
{
    const size_t index = array_lower_bound(&tally->rows, &owner, compare_owner_items);

    return index < tally->rows.count && compare_owners(tally->rows.items[index].owner, owner) == 0
               ? &tally->rows.items[index]
               : NULL;
}

/* A CPU can have made packets without having a buffer that carried any. */
static struct tally_row *insert_row(struct tally *tally, struct owner owner)
{
    const size_t index = array_lower_bound(&tally->rows, &owner, compare_owner_items);

    if (!tally_find_row(tally, owner)) {
        array_push(&tally->rows)->owner = owner;

        struct tally_row *row = &tally->rows.items[index];
        memmove(row + 1, row, (tally->rows.count - 1 - index) * sizeof *row);
        *row = (struct tally_row){.owner = owner};
    }
    return &tally->rows.items[index];
}

static void count_flags(struct tally_row *row, uint64_t flags)
{
    row->truncated += (flags & PERF_AUX_FLAG_TRUNCATED) != 0;
    row->partial += (flags & PERF_AUX_FLAG_PARTIAL) != 0;
    row->collisions += (flags & PERF_AUX_FLAG_COLLISION) != 0;
}

static void make_rows(struct tally *tally, const struct recording *recording)
{
    ARRAY_OF(struct owner) owners = {0};

    array_each (stream, &recording->streams)
        *array_push(&owners) = stream->owner;
    array_each (transfer, &recording->transfers) {
        if (transfer->flags & TRANSFER_TROUBLE)
            *array_push(&owners) = transfer->owner;
    }
    array_sort(&owners, compare_owner_items);
    array_each (owner, &owners)
        insert_row(tally, *owner);
    free(owners.items);
}

/* All that the records tell without the trace. */
static void count_records(struct tally *tally, const struct recording *recording)
{
    tally->total.aux_bytes = recording->aux_bytes;
    array_each (chunk, &recording->chunks)
        tally_find_row(tally, chunk->owner)->aux_bytes += chunk->stored.size;
    array_each (transfer, &recording->transfers) {
        if (transfer->flags & TRANSFER_TROUBLE) {
            count_flags(tally_find_row(tally, transfer->owner), transfer->flags);
            count_flags(&tally->total, transfer->flags);
        }
    }
}

static void *open_sheet(void *counting, struct desk *desk, size_t desk_count)
{
    struct sheet *sheet = xcalloc(1, sizeof *sheet);

    (void)desk, (void)desk_count;
    sheet->counting = counting;
    sheet->decoder = sheet->counting->recording->decoder;
    return sheet;
}

static void close_sheet(void *work)
{
    struct sheet *sheet = work;

    gleanings_free(&sheet->gleanings);
    free(sheet->makers.items);
    free(sheet);
}

static void begin_sheet(void *work, const struct piece *piece, const struct chunk *before)
{
    struct sheet *sheet = work;

    (void)before;
    sheet->cpu = piece->chunk->owner.cpu;
    sheet->makers.count = 0;
    gleanings_clear(&sheet->gleanings, sheet->decoder->topics,
                    sheet->counting->recording->aux_bytes / MARKS_WANTED);
}

static size_t count_in_bulk(void *work, void *state, const struct stretch *stretch)
{
    struct sheet *sheet = work;

    return sheet->decoder->scan(state, stretch, &sheet->gleanings);
}

static struct maker *find_maker(struct sheet *sheet, int32_t cpu)
{
    array_each (maker, &sheet->makers) {
        if (maker->cpu == cpu)
            return maker;
    }
    array_push(&sheet->makers)->cpu = cpu;
    return &sheet->makers.items[sheet->makers.count - 1];
}

static bool count_packet(void *work, const struct packet *packet, int32_t cpu)
{
    struct sheet *sheet = work;
    uint64_t *packets =
        cpu >= 0 && cpu != sheet->cpu ? find_maker(sheet, cpu)->packets : sheet->gleanings.packets;

    packets[packet->kind] += packet->kind == PACKET_BAD ? MAX(packet->size, 1) : 1;
    if (sheet->decoder->glean)
        sheet->decoder->glean(packet, &sheet->gleanings);
    return true;
}

static void add_packets(struct tally_row *row, const uint64_t packets[PACKET_KIND_LIMIT])
{
    for (size_t kind = 0; kind < PACKET_KIND_LIMIT; kind++) {
        if (!packets[kind] || kind == PACKET_PAD)
            continue;
        while (row->packets.count <= kind)
            *array_push(&row->packets) = 0;
        row->packets.items[kind] += packets[kind];
    }
}

static void add_makers(struct tally *tally, const struct sheet *sheet, struct owner buffer)
{
    array_each (maker, &sheet->makers) {
        add_packets(insert_row(tally, owner_of(maker->cpu, -1)), maker->packets);
        add_packets(&tally->total, maker->packets);
        if (buffer.cpu < 0)
            add_packets(tally_find_row(tally, buffer), maker->packets);
    }
}

static void add_topics(struct tally *tally, const struct sheet *sheet, const struct chunk *chunk)
{
    const struct topic *topics = sheet->decoder->topics;

    for (size_t i = 0; topics && topics[i].key; i++) {
        const struct hits *hits = &sheet->gleanings.topics[i];
        const uint64_t tag = topics[i].style == TOPIC_CODE ? (uint32_t)chunk->pid : 0;

        tally->topics[i].by_weight = topics[i].by_cycles;
        ranking_add(&tally->topics[i], hits->items, hits->count, tag);
    }
    array_each (reading, &sheet->gleanings.readings) {
        while (tally->counters.count <= chunk->stream)
            *array_push(&tally->counters) = (struct counters){0};
        counters_add(&tally->counters.items[chunk->stream], reading);
    }
}

static void add_last_targets(struct counting *counting, struct tally_row *row,
                             const struct last_targets *last, const struct chunk *chunk)
{
    if (!last->count)
        return;
    for (size_t i = 0; i < last_target_count(last); i++)
        note_last_target(&row->last, last_target_at(last, i).address, last_target_at(last, i).kind);
    row->last_pid = chunk->pid;
    if (row->ticks >= counting->last_targets_ticks) {
        counting->last_targets_ticks = row->ticks;
        counting->tally->last_owner = row->owner;
    }
}

static bool finish_sheet(void *work, const struct piece *piece)
{
    const struct sheet *sheet = work;
    const struct gleanings *gleanings = &sheet->gleanings;
    struct counting *counting = sheet->counting;
    struct tally *tally = counting->tally;

    add_makers(tally, sheet, piece->chunk->owner);

    struct tally_row *row = tally_find_row(tally, piece->chunk->owner);
    row->skipped_bytes += piece->skipped_bytes;
    tally->total.skipped_bytes += piece->skipped_bytes;
    add_packets(row, gleanings->packets);
    add_packets(&tally->total, gleanings->packets);
    add_topics(tally, sheet, piece->chunk);
    timing_add(&counting->timing, row, gleanings, piece);
    add_last_targets(counting, row, &gleanings->last, piece->chunk);
    return true;
}

struct tally tally_recording(struct recording *recording, bool decode)
{
    const struct decoder *decoder = recording->decoder;
    struct tally tally = {.decoded =
                              decode && decoder && (!decoder->fragments || recording->session)};
    struct counting counting = {.recording = recording, .tally = &tally};

    make_rows(&tally, recording);
    count_records(&tally, recording);
    counting.timing = timing_begin(recording, &tally);
    if (decoder && tally.decoded)
        walk_trace(recording, decoder,
                   &(struct walk_visitor){
                       .context = &counting,
                       .piece_size = PIECE_SIZE,
                       .sink = {NULL, decoder->scan ? count_in_bulk : NULL, count_packet},
                       .open = open_sheet,
                       .close = close_sheet,
                       .begin = begin_sheet,
                       .finish = finish_sheet});
    timing_end(&counting.timing);
    array_each (counters, &tally.counters)
        counters_sort(counters);
    return tally;
}

void tally_free(struct tally *tally)
{
    array_each (counters, &tally->counters)
        counters_free(counters);
    array_each (row, &tally->rows)
        free(row->packets.items);
    for (size_t i = 0; i < TOPIC_LIMIT; i++)
        ranking_free(&tally->topics[i]);
    timeline_free(&tally->timeline);
    free(tally->total.packets.items);
    free(tally->counters.items);
    free(tally->rows.items);
}

uint64_t row_packets(const struct tally_row *row, size_t kind)
{
    return kind < row->packets.count ? row->packets.items[kind] : 0;
}

uint64_t row_packet_count(const struct tally_row *row)
{
    uint64_t count = 0;

    array_each (packets, &row->packets)
        count += *packets;
    return count;
}

struct kind_set kinds_in_role(const struct recording *recording, const char *role)
{
    const char *const *names = recording_kind_names(recording);
    struct kind_set kinds = {0};

    for (size_t kind = 0; names[kind]; kind++)
        kinds.has[kind] = has_role(role, names[kind]);
    return kinds;
}

uint64_t row_packets_in(const struct tally_row *row, const struct kind_set *kinds)
{
    uint64_t count = 0;

    for (size_t kind = 0; kind < row->packets.count; kind++)
        count += kinds->has[kind] ? row->packets.items[kind] : 0;
    return count;
}
