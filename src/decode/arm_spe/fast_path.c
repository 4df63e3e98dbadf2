/*
 * The fast path for the statistics of Arm SPE. A table by header tells where each packet's payload
 * goes, so the loop does not branch on the kind of a packet, and depends on no layout of records.
 */
#include "src/decode/arm_spe/stats.h"

#include <pthread.h>
#include <sys/param.h>

enum { CLASS_BITS = 6 };

/* By a one-byte header. The kind is PACKET_BAD for a header that is left to next(). */
static struct header_row {
    uint64_t mask; /* of the payload */
    uint8_t kind;
    uint8_t part;

    /* An operation has the next kind if these bits of its payload have this value. */
    uint8_t variant_mask, variant_value;
    uint32_t seen;
} rows[256];

/* Many records share a class, so the classes are counted here before they enter the statistics. */
struct recent_classes {
    uint64_t used; /* a bit for each slot */
    struct spe_class slots[1 << CLASS_BITS];
};

static void prepare_rows(void)
{
    for (unsigned header = 1; header < COUNT_OF(rows); header++) {
        const uint8_t bytes[SPE_TS_SIZE] = {(uint8_t)header};
        struct header_row *row = &rows[header];
        struct packet packet;

        arm_spe_decoder.packets.next(NULL, bytes, sizeof bytes, 0, &packet);
        if (spe_is_extended(bytes[0]))
            continue;
        row->kind = packet.kind;
        row->mask = decode_low_bytes(UINT64_MAX, packet.size - 1);
        row->part = (uint8_t)spe_part_of(&packet);
        row->seen = 1U << row->part;
        row->variant_mask = packet.kind == SPE_OTHER ? SPE_SVE_MASK : packet.kind == SPE_LD;
        row->variant_value = packet.kind == SPE_OTHER ? SPE_SVE_VALUE : 1;
    }
}

static inline void count_class(struct recent_classes *recent, struct spe_class class,
                               struct segment_stats *stats)
{
    const size_t index = hash_bucket(class.traits ^ class.source << 40, CLASS_BITS);
    struct spe_class *slot = &recent->slots[index];
    const bool is_used = recent->used >> index & 1;

    if (is_used && slot->traits == class.traits && slot->source == class.source) {
        slot->count++;
        return;
    }
    if (is_used)
        spe_add_class(*slot, stats);
    *slot = class;
    recent->used |= bit((unsigned)index);
}

/* Counts up to 7 leading zero bytes. */
static inline size_t count_padding(const uint8_t *bytes)
{
    return (size_t)__builtin_ctzll(decode_load_word(bytes) | bit(63)) / 8;
}

/* Takes a record's packets and the padding between them. Returns where another header stands. */
static inline size_t take_fields(struct spe_state *record, const struct byte_range *range,
                                 size_t at, uint64_t *packets)
{
    const uint8_t *bytes = range->bytes;
    const size_t starts = range->starts;
    unsigned seen = record->seen, operation = record->operation;

    while (at < starts) {
        const uint8_t header = bytes[at];
        const struct header_row *row = &rows[header];

        if (row->kind <= SPE_TS)
            break;

        const uint64_t payload = decode_load_word(bytes + at + 1) & row->mask;
        const unsigned kind =
            row->kind + (unsigned)((payload & row->variant_mask) == row->variant_value);
        record->payloads[row->part] = payload;
        seen |= row->seen;
        operation = kind >= SPE_OTHER ? kind : operation;
        packets[kind]++;
        at += 1 + ((size_t)1 << (header >> 4 & 3));
        if (at + sizeof(uint64_t) <= starts)
            at += count_padding(bytes + at);
    }
    record->seen = seen;
    record->operation = (uint8_t)operation;
    return at;
}

size_t spe_scan(void *state, const struct byte_range *range, struct segment_stats *stats)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    struct spe_state *record = state;
    struct recent_classes recent;
    size_t at = 0;

    pthread_once(&once, prepare_rows);
    recent.used = 0;
    while ((at = take_fields(record, range, at, stats->packets)) < range->starts) {
        const uint8_t *bytes = range->bytes + at;
        const uint8_t kind = rows[bytes[0]].kind;

        if (!bytes[0]) {
            const size_t zeros = MIN(count_padding(bytes), range->starts - at);

            stats->padding_bytes += record->seen ? 0 : zeros;
            at += zeros;
            continue;
        }
        if (kind == PACKET_BAD)
            break;
        if (kind == SPE_TS)
            segment_stats_add_time(stats, decode_load_word(bytes + 1), range->position + at, 0);
        stats->packets[kind]++;
        count_class(&recent, spe_class_of(record), stats);
        spe_add_cycles(record, stats);
        *record = (struct spe_state){0};
        at += kind == SPE_TS ? SPE_TS_SIZE : 1;
    }
    for (; recent.used; recent.used &= recent.used - 1)
        spe_add_class(recent.slots[__builtin_ctzll(recent.used)], stats);
    return at;
}
