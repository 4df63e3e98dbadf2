/* Collects statistics from Arm SPE records. Each record describes one sampled operation. */
#include "src/decode/arm_spe/stats.h"

#include "src/decode/dump_line.h"

enum { L1D_MISS, TLB_MISS, LLC_MISS, MISPREDICTION };

static char *write_operation(char *out, uint64_t kind, const struct trace_info *info)
{
    static const char *const names[] = {
        [SPE_OTHER] = "other", "SVE", "load", "store", "branch", "unknown"};

    (void)info;
    return write_text(out, names[kind]);
}

static char *write_rate(char *out, uint64_t rate, const struct trace_info *info)
{
    static const char *const names[] = {"L1D miss", "TLB miss", "LLC miss", "misprediction"};

    (void)info;
    return write_text(out, names[rate]);
}

const struct metric spe_metrics[] = {
    [SPE_METRIC_OPERATIONS] = {"operations", "Operations", METRIC_SHARES,
                               .write_label = write_operation},
    [SPE_METRIC_RATES] = {"rates", "Rates", METRIC_RATES, .write_label = write_rate},
    [SPE_METRIC_LATENCY] = {"latency", "Latency in cycles", .style = METRIC_LATENCY},
    [SPE_METRIC_SOURCES] = {"data_sources", "Data sources of loads", METRIC_SHARES, false,
                            spe_write_source, spe_qualify_source},
    [SPE_METRIC_INSTRUCTIONS] = {"instructions", "Instructions by latency", METRIC_CODE,
                                 .by_cycles = true},
    [SPE_METRIC_CACHE_LINES] = {"cache_lines", "Cache lines by latency", METRIC_DATA,
                                .by_cycles = true},
    {0},
};

/* Some cores do not report accesses, so a load or store counts as an access too (`implied`). */
static void add_access(struct metric_counts *rates, unsigned rate, uint64_t events, bool implied,
                       uint64_t count)
{
    if (implied || bits(events, 1, 0))
        metric_counts_add(rates, rate, count, count * bits(events, 1, 1));
}

void spe_add_class(struct spe_class class, struct segment_stats *stats)
{
    struct metric_counts *metrics = stats->metrics;
    const uint64_t events = bits(class.traits, 15, 0), kind = bits(class.traits, 31, 16);
    const uint64_t parts = class.traits >> 32, count = class.count;
    const bool uses_memory = kind == SPE_LD || kind == SPE_ST;

    if (parts <= bit(SPE_PART_UNUSED))
        return;
    metric_counts_add(&metrics[SPE_METRIC_OPERATIONS], kind ? kind : SPE_OP_TYPE, count, 0);
    add_access(&metrics[SPE_METRIC_RATES], L1D_MISS, events >> SPE_EV_L1D_ACCESS, uses_memory,
               count);
    add_access(&metrics[SPE_METRIC_RATES], TLB_MISS, events >> SPE_EV_TLB_ACCESS, uses_memory,
               count);
    add_access(&metrics[SPE_METRIC_RATES], LLC_MISS, events >> SPE_EV_LLC_ACCESS, false, count);
    if (kind == SPE_BRANCH)
        metric_counts_add(&metrics[SPE_METRIC_RATES], MISPREDICTION, count,
                          count * (events >> SPE_EV_MISPREDICTED & 1));
    if (kind == SPE_LD && (parts & bit(SPE_PART_SOURCE)))
        metric_counts_add(&metrics[SPE_METRIC_SOURCES], class.source, count, 0);
}

void spe_collect(const struct packet *packet, struct segment_stats *stats)
{
    struct spe_state *record = packet->state;

    if (packet->kind == SPE_TS)
        segment_stats_add_time(stats, spe_payload(packet), packet->position, 0);
    if (packet->kind == SPE_TS || packet->kind == SPE_END) {
        spe_add_class(spe_class_of(record), stats);
        spe_add_cycles(record, stats);
        *record = (struct spe_state){0};
    } else if (packet->kind > SPE_END) {
        record->seen |= 1U << spe_part_of(packet);
        record->payloads[spe_part_of(packet)] = spe_payload(packet);
        record->operation = packet->kind >= SPE_OTHER ? packet->kind : record->operation;
    } else if (packet->kind == PACKET_PAD && !record->seen) {
        stats->padding_bytes += packet->size + packet->padding;
    }
}

bool spe_at_record_boundary(const void *state)
{
    return !((const struct spe_state *)state)->seen;
}

static bool is_whole_record(const uint8_t *bytes, size_t size, uint64_t position)
{
    struct packet packet = {0};

    for (size_t at = 0; at < size && at < SYNC_SIZE_LIMIT; at += packet.size) {
        if (!arm_spe_decoder.packets.next(NULL, bytes + at, size - at, position + at, &packet) ||
            packet.kind == PACKET_BAD || (at && packet.kind == SPE_PC))
            break;
        if (packet.kind == SPE_TS || packet.kind == SPE_END)
            return true;
    }
    return false;
}

/*
 * SPE has no sync packet. In practice a record starts with its PC packet, which follows padding or
 * the END or TS packet of the previous record.
 */
size_t spe_find_sync(const uint8_t *bytes, size_t size, uint64_t position)
{
    for (size_t at = 0; at < size; at++) {
        if (bytes[at] == SPE_PC_HEADER &&
            (!at || bytes[at - 1] <= 1 ||
             (at >= SPE_TS_SIZE && bytes[at - SPE_TS_SIZE] == SPE_TS_HEADER)) &&
            is_whole_record(bytes + at, size - at, position + at))
            return at;
    }
    return size;
}
