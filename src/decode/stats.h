/*
 * The statistics of one segment of trace, in a form that fits every format. A decoder declares its
 * metrics, such as branch targets or latency, and counts keys for each metric. Segments are
 * collected in parallel, and the summary adds them up afterwards.
 */
#pragma once

#include "pmu/base/number.h"
#include "src/decode/decoder.h"
#include "src/util/top_counts.h"

enum {
    METRIC_LIMIT = 6,
    LAST_TARGET_LIMIT = 8,
    METRIC_LABEL_LIMIT = 64,
    METRIC_RECENT_BITS = 13,
};

enum metric_style {
    METRIC_SHARES,  /* each labelled key's share of the total count */
    METRIC_RATES,   /* for each labelled key, the ratio of weight to count */
    METRIC_LATENCY, /* keys are latencies in cycles */
    METRIC_CODE,    /* keys are addresses of instructions */
    METRIC_DATA,    /* keys are data addresses */
};

struct metric {
    const char *key; /* the metric's name in JSON */
    const char *title;
    enum metric_style style;
    bool by_cycles; /* the weights are cycles, and entries are sorted by weight */

    /* Writes the label of a key, and returns the end of the text. NULL for numeric keys. */
    char *(*write_label)(char *out, uint64_t key, const struct trace_info *info);

    /* Optional, for keys whose meaning depends on the CPU. Returns the key to count instead. */
    uint64_t (*qualify)(uint64_t key, const struct trace_info *info, int32_t cpu);
};

/*
 * The counts of one metric. For speed only recent keys are merged, so a key can occur repeatedly.
 */
struct metric_counts {
    struct key_count *items;
    uint32_t count;
    uint32_t capacity;
    uint32_t *recent; /* maps the hash of a key to an index in `items`, which may be stale */
};

/* A timestamp, with the segment's running counts at that timestamp. */
struct time_mark {
    uint64_t ticks;
    uint64_t position; /* in the stream */
    uint64_t losses;
    uint64_t mtc_count;
};

struct branch_target {
    uint64_t address;
    uint8_t kind; /* the kind of the packet */
};

/* A ring of the last branch targets. The newest is at (count - 1) % LAST_TARGET_LIMIT. */
struct last_targets {
    struct branch_target items[LAST_TARGET_LIMIT];
    uint64_t count;
};

#define COUNTER_CYCLES UINT32_MAX

struct counter_reading {
    uint32_t event; /* or COUNTER_CYCLES */
    uint16_t cpu;
    uint16_t cpu_count;
    uint64_t sample;
    uint64_t value;
};

struct segment_stats {
    uint64_t packets[PACKET_KIND_LIMIT]; /* indexed by kind; PACKET_BAD counts bytes */
    uint64_t overflows;
    uint64_t padding_bytes; /* between records; counted only for a format with a padding_remedy */
    struct metric_counts metrics[METRIC_LIMIT];
    struct last_targets last;
    ARRAY_OF(struct counter_reading) readings;

    /* The first timestamp, then a timestamp every `mark_stride` bytes. */
    ARRAY_OF(struct time_mark) marks;
    uint64_t mark_stride;
    uint64_t next_mark;
    uint64_t last_ticks;
    uint64_t last_mtc_count; /* the number of MTC packets before the timestamp `last_ticks` */
};

/* Resets the statistics for a new segment. A zeroed struct needs this call before its first use. */
void segment_stats_clear(struct segment_stats *stats, const struct metric *metrics,
                         uint64_t mark_stride);
void segment_stats_free(struct segment_stats *stats);

/* The slow path of segment_stats_add_time(). */
void segment_stats_add_mark(struct segment_stats *stats, uint64_t position);

/* Doubles the capacity. */
void metric_counts_grow(struct metric_counts *counts);

static inline uint32_t *metric_counts_recent(const struct metric_counts *counts, uint64_t key)
{
    return &counts->recent[hash_bucket(key, METRIC_RECENT_BITS)];
}

static inline void metric_counts_add(struct metric_counts *counts, uint64_t key, uint64_t count,
                                     uint64_t weight)
{
    uint32_t *index = metric_counts_recent(counts, key);

    if (*index < counts->count && counts->items[*index].key == key) {
        counts->items[*index].count += count;
        counts->items[*index].weight += weight;
        return;
    }
    if (counts->count == counts->capacity)
        metric_counts_grow(counts);
    *index = counts->count;
    counts->items[counts->count++] = (struct key_count){key, count, weight};
}

/* A branchless metric_counts_add(), which is faster only if about half of the keys are new. */
static inline void metric_counts_add_scattered(struct metric_counts *counts, uint64_t key,
                                               uint64_t count, uint64_t weight)
{
    if (counts->count == counts->capacity)
        metric_counts_grow(counts);

    uint32_t *recent = metric_counts_recent(counts, key);
    struct key_count *items = counts->items;
    const uint32_t spare = counts->count;
    items[spare] = (struct key_count){.key = key};

    const uint32_t guess = *recent < spare ? *recent : spare;
    const uint32_t index = spare - (spare - guess) * (items[guess].key == key);
    *recent = index;
    counts->count = spare + (index == spare);
    items[index].count += count;
    items[index].weight += weight;
}

static inline void segment_stats_add_time(struct segment_stats *stats, uint64_t ticks,
                                          uint64_t position, uint64_t mtc_count)
{
    stats->last_ticks = ticks;
    stats->last_mtc_count = mtc_count;
    if (position >= stats->next_mark)
        segment_stats_add_mark(stats, position);
}

static inline void last_targets_add(struct last_targets *last, uint64_t address, uint8_t kind)
{
    last->items[last->count++ % LAST_TARGET_LIMIT] = (struct branch_target){address, kind};
}

/* The number of targets in the ring, and the target at `index`, counting from the oldest. */
size_t last_targets_count(const struct last_targets *last);
struct branch_target last_targets_at(const struct last_targets *last, size_t index);

/* Returns the number of undecodable bytes plus the number of overflows. */
static inline uint64_t segment_stats_losses(const struct segment_stats *stats)
{
    return stats->packets[PACKET_BAD] + stats->overflows;
}
