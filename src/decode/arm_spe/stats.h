/* How an SPE record enters the statistics. The packet parser and the fast path share this code. */
#pragma once

#include "src/decode/arm_spe/spe.h"

enum {
    SPE_METRIC_OPERATIONS,
    SPE_METRIC_RATES,
    SPE_METRIC_LATENCY,
    SPE_METRIC_SOURCES,
    SPE_METRIC_INSTRUCTIONS,
    SPE_METRIC_CACHE_LINES
};

/* Bit positions in the events packet. Each refill bit follows the matching access bit. */
enum {
    SPE_EV_L1D_ACCESS = 2,
    SPE_EV_TLB_ACCESS = 4,
    SPE_EV_MISPREDICTED = 7,
    SPE_EV_LLC_ACCESS = 8,
    SPE_EV_HIT_MODIFIED = 21,
};

enum {
    SPE_CACHE_LINE_SIZE = 64,
    SPE_PC_HEADER = 0xb0,
    SPE_TS_HEADER = 0x71,
    SPE_TS_SIZE = 9,
};

static inline enum spe_part spe_part_of(const struct packet *packet)
{
    static const uint8_t parts[SPE_OP_TYPE + 1] = {[SPE_PC] = SPE_PART_PC,
                                                   [SPE_VA] = SPE_PART_ADDRESS,
                                                   [SPE_EV] = SPE_PART_EVENTS,
                                                   [SPE_DATA_SOURCE] = SPE_PART_SOURCE};

    if (packet->kind == SPE_LAT)
        return packet->form == 0 ? SPE_PART_LATENCY : SPE_PART_UNUSED;
    return packet->kind >= SPE_OTHER ? SPE_PART_OPERATION : parts[packet->kind];
}

static inline bool spe_has_part(const struct spe_state *record, enum spe_part part)
{
    return record->seen >> part & 1;
}

/*
 * The fields of a record that decide its operation, rate and data source metrics. Many records
 * share a class, so the fast path counts them together.
 */
struct spe_class {
    uint64_t source;
    uint64_t traits; /* the events, the operation's kind and the mask of parts, in 16 bits each */
    uint64_t count;
};

static inline struct spe_class spe_class_of(const struct spe_state *record)
{
    const uint64_t events = bits(record->payloads[SPE_PART_EVENTS], SPE_EV_LLC_ACCESS + 1, 0);

    return (struct spe_class){
        record->payloads[SPE_PART_SOURCE],
        events | (uint64_t)record->operation << 16 | (uint64_t)record->seen << 32, 1};
}

void spe_add_class(struct spe_class class, struct segment_stats *stats);

/* Operations come in an unpredictable order, so this function does not branch on their kind. */
static inline __attribute__((always_inline)) void spe_add_cycles(const struct spe_state *record,
                                                                 struct segment_stats *stats)
{
    struct metric_counts *metrics = stats->metrics;
    const uint64_t *payloads = record->payloads;
    const uint64_t cycles = payloads[SPE_PART_LATENCY];
    const uint64_t has_pc = spe_has_part(record, SPE_PART_PC),
                   has_line = spe_has_part(record, SPE_PART_ADDRESS);

    metric_counts_add(&metrics[SPE_METRIC_LATENCY], cycles, spe_has_part(record, SPE_PART_LATENCY),
                      0);
    metric_counts_add_scattered(&metrics[SPE_METRIC_INSTRUCTIONS],
                                spe_full_address(payloads[SPE_PART_PC]), has_pc, has_pc * cycles);
    metric_counts_add_scattered(&metrics[SPE_METRIC_CACHE_LINES],
                                spe_full_address(payloads[SPE_PART_ADDRESS]) &
                                    -(uint64_t)SPE_CACHE_LINE_SIZE,
                                has_line, has_line * cycles);
}
