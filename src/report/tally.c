#include "src/report/tally.h"

#include "src/report/packets.h"

#include <string.h>

/* A sound stream has no more events than this, and it bounds the search for one. */
enum { COUNTER_LIMIT = 1024 };

struct counting {
    struct tally *tally;
    const struct decoder *decoder;
    const struct chunk *chunk;
    struct tally_row *row;   /* of the chunk's buffer */
    struct tally_row *maker; /* of the CPU that made the last packet, if that was another */
    size_t last_counter;
};

static int compare_owner_items(const void *left, const void *right)
{
    return compare_owners(*(const struct owner *)left, *(const struct owner *)right);
}

/* A row starts with its owner, so one comparison serves both. */
static struct tally_row *find_row(const struct tally *tally, struct owner owner)
{
    return bsearch(&owner, tally->rows.items, tally->rows.count, sizeof *tally->rows.items,
                   compare_owner_items);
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
    array_each (owner, &owners) {
        if (owner == owners.items || compare_owners(owner[-1], *owner) != 0)
            array_push(&tally->rows)->owner = *owner;
    }
    free(owners.items);
}

/* A CPU can have made packets without having a buffer that carried any. */
static void switch_maker(struct counting *counting, int32_t cpu)
{
    struct tally *tally = counting->tally;
    const struct owner owner = {cpu, -1};

    if (!find_row(tally, owner)) {
        array_push(&tally->rows)->owner = owner;
        array_sort(&tally->rows, compare_owner_items);
        counting->row = find_row(tally, counting->chunk->owner);
    }
    counting->maker = find_row(tally, owner);
}

static bool count_chunk(void *context, const struct chunk *chunk)
{
    struct counting *counting = context;

    counting->chunk = chunk;
    counting->row = find_row(counting->tally, chunk->owner);
    counting->row->aux_bytes += chunk->stored.size;
    counting->tally->total.aux_bytes += chunk->stored.size;
    return true;
}

static struct counter_total *find_counter(struct counting *counting, uint32_t event)
{
    counter_total_list *counters = &counting->tally->counters.items[counting->chunk->stream];

    /* Readings come in the order of the table, so the search starts where the last one ended. */
    for (size_t step = 0; step < counters->count; step++) {
        const size_t index = (counting->last_counter + step) % counters->count;

        if (counters->items[index].event == event)
            return &counters->items[counting->last_counter = index];
    }
    if (counters->count == COUNTER_LIMIT)
        return NULL;
    array_push(counters)->event = event;
    return &counters->items[counters->count - 1];
}

static void count_reading(struct counting *counting, const struct packet *packet)
{
    struct counter_reading reading;
    struct counter_total *total = counting->decoder->get_reading(packet, &reading)
                                      ? find_counter(counting, reading.event)
                                      : NULL;

    if (!total)
        return;
    while (total->by_cpu.count < reading.cpu_count)
        *array_push(&total->by_cpu) = 0;
    total->by_cpu.items[reading.cpu] += reading.value;
}

static bool count_packet(void *context, const struct packet *packet, int32_t cpu)
{
    struct counting *counting = context;
    const uint64_t count = packet->kind == PACKET_BAD ? packet->size : packet->kind != PACKET_PAD;
    const bool is_foreign = cpu >= 0 && cpu != counting->row->owner.cpu;

    counting->tally->total.packets[packet->kind] += count;
    if (is_foreign) {
        if (!counting->maker || counting->maker->owner.cpu != cpu)
            switch_maker(counting, cpu);
        counting->maker->packets[packet->kind] += count;
    }
    if (!is_foreign || counting->row->owner.cpu < 0)
        counting->row->packets[packet->kind] += count;
    if (counting->decoder->get_reading)
        count_reading(counting, packet);
    return true;
}

static int compare_events(const void *left, const void *right)
{
    return compare_u64(((const struct counter_total *)left)->event,
                       ((const struct counter_total *)right)->event);
}

static void count_flags(struct tally_row *row, uint64_t flags)
{
    row->truncated += (flags & PERF_AUX_FLAG_TRUNCATED) != 0;
    row->partial += (flags & PERF_AUX_FLAG_PARTIAL) != 0;
    row->collisions += (flags & PERF_AUX_FLAG_COLLISION) != 0;
}

struct tally tally_recording(struct recording *recording, bool decode)
{
    struct tally tally = {0};
    struct counting counting = {.tally = &tally, .decoder = decode ? recording->decoder : NULL};

    make_rows(&tally, recording);
    while (counting.decoder && counting.decoder->get_reading &&
           tally.counters.count < recording->streams.count)
        *array_push(&tally.counters) = (counter_total_list){0};
    walk_packets(recording, counting.decoder,
                 &(struct packet_visitor){&counting, count_chunk, NULL, count_packet});
    array_each (counters, &tally.counters)
        array_sort(counters, compare_events);
    array_each (transfer, &recording->transfers) {
        if (transfer->flags & TRANSFER_TROUBLE) {
            count_flags(find_row(&tally, transfer->owner), transfer->flags);
            count_flags(&tally.total, transfer->flags);
        }
    }
    return tally;
}

void tally_free(struct tally *tally)
{
    array_each (counters, &tally->counters) {
        array_each (total, counters)
            free(total->by_cpu.items);
        free(counters->items);
    }
    free(tally->counters.items);
    free(tally->rows.items);
}

uint64_t tally_packet_count(const struct tally_row *row)
{
    uint64_t count = 0;

    for (size_t kind = 0; kind < PACKET_KIND_LIMIT; kind++)
        count += row->packets[kind];
    return count;
}
