#include "src/report/tally.h"

#include "src/report/packets.h"

struct counting {
    struct tally *tally;
    struct tally_row *row;
    bool decode;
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
    array_each (loss, &recording->losses)
        *array_push(&owners) = loss->owner;
    array_sort(&owners, compare_owner_items);
    array_each (owner, &owners) {
        if (owner == owners.items || compare_owners(owner[-1], *owner) != 0)
            array_push(&tally->rows)->owner = *owner;
    }
    free(owners.items);
}

static bool count_chunk(void *context, const struct chunk *chunk)
{
    struct counting *counting = context;

    counting->row = find_row(counting->tally, chunk->owner);
    counting->row->aux_bytes += chunk->stored.size;
    return counting->decode;
}

static bool count_packet(void *context, const struct packet *packet)
{
    const struct counting *counting = context;

    counting->row->packets[packet->kind]++;
    return true;
}

static void add_row(struct tally_row *total, const struct tally_row *row)
{
    total->aux_bytes += row->aux_bytes;
    total->truncated += row->truncated;
    total->partial += row->partial;
    total->collisions += row->collisions;
    for (size_t kind = 0; kind < PACKET_KIND_LIMIT; kind++)
        total->packets[kind] += row->packets[kind];
}

struct tally tally_recording(struct recording *recording, bool decode)
{
    struct tally tally = {0};
    struct counting counting = {.tally = &tally, .decode = decode};

    make_rows(&tally, recording);
    walk_packets(recording, &(struct packet_visitor){&counting, count_chunk, count_packet});
    array_each (loss, &recording->losses) {
        struct tally_row *row = find_row(&tally, loss->owner);

        row->truncated += (loss->flags & PERF_AUX_FLAG_TRUNCATED) != 0;
        row->partial += (loss->flags & PERF_AUX_FLAG_PARTIAL) != 0;
        row->collisions += (loss->flags & PERF_AUX_FLAG_COLLISION) != 0;
    }
    array_each (row, &tally.rows) {
        row->packets[PACKET_PAD] = 0;
        add_row(&tally.total, row);
    }
    return tally;
}

void tally_free(struct tally *tally)
{
    free(tally->rows.items);
}

uint64_t tally_packet_count(const struct tally_row *row)
{
    uint64_t count = 0;

    for (size_t kind = 0; kind < PACKET_KIND_LIMIT; kind++)
        count += row->packets[kind];
    return count;
}
