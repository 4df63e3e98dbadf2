/*
 * The statistics of a summary: bytes, packets, time and losses for each CPU or thread, and in
 * total.
 */
#pragma once

#include "src/report/summary/counters.h"
#include "src/trace/recording.h"

struct time_span {
    bool known;
    uint64_t first, last;
};

struct stats_row {
    struct stream_key key;
    uint64_t aux_bytes;     /* the bytes that the buffer carried */
    uint64_t skipped_bytes; /* the bytes before the first sync point of a snapshot or sample */
    word_list packets;      /* counts by kind, without padding; trailing zeros are left out */
    uint64_t truncated;     /* this member and the next two count the AUX records with that flag */
    uint64_t partial;
    uint64_t collisions;
    uint64_t gaps;
    struct time_span span; /* in summary_stats.unit */
    uint64_t time_covered; /* the span, without the time between snapshots */

    struct last_targets last;
    uint32_t
        last_tags[LAST_TARGET_LIMIT]; /* for the items of `last`; see summary_stats.by_mapping */

    /* Used only during the decode pass. */
    struct time_span record_span;
    uint64_t ticks;
    bool has_ticks; /* the current snapshot, sample or unbroken trace has had a timestamp */
    struct histogram_bin untimed; /* the volume and losses before the first timestamp */
};

enum time_unit {
    TIME_IN_NANOSECONDS,
    TIME_IN_TICKS, /* the file does not say how to convert the trace's clock */
    TIME_IN_BYTES, /* there are no timestamps, so the position in the trace serves */
};

struct snapshot_row {
    uint32_t number;
    uint64_t bytes; /* without those that the snapshot before has too */
    struct time_span span;
};

struct summary_stats {
    bool decoded;
    struct stats_row total;
    ARRAY_OF(struct stats_row) rows; /* CPUs, then threads, each in ascending order */
    struct stream_key last_key;      /* the row that has the latest branch targets */
    struct top_counts metrics[METRIC_LIMIT];
    bool by_mapping;    /* an address of code is tagged with its mapping, and not with its pid */
    uint64_t cut_bytes; /* undecodable only because a gap cuts their packet */
    uint64_t padding_bytes;
    struct unclaimed_trace unclaimed;
    ARRAY_OF(struct snapshot_row) snapshots;
    struct time_span *chunk_spans; /* indexed like the chunks; NULL unless they are snapshots */
    /* Indexed by stream; empty unless the format has counter readings. */
    ARRAY_OF(struct counters) counters;
    struct histogram histogram; /* bytes of trace over time */
    enum time_unit unit;
};

/* If `decode` is false, no trace is read and no packets are counted. */
struct summary_stats summary_stats_collect(struct recording *recording, bool decode);
void summary_stats_free(struct summary_stats *stats);

/* Returns NULL if no row has this key. */
struct stats_row *summary_stats_find_row(const struct summary_stats *stats, struct stream_key key);

void stats_row_add_target(struct stats_row *row, struct branch_target target, uint32_t tag);
/* `index` is as for last_targets_at(). */
uint32_t stats_row_target_tag(const struct stats_row *row, size_t index);

uint64_t stats_row_packets(const struct stats_row *row, size_t kind);
uint64_t stats_row_packet_count(const struct stats_row *row);

/* The packet kinds that match a member of struct packet_roles. */
struct kind_set {
    bool has[PACKET_KIND_LIMIT];
};

struct kind_set kind_set_of_role(const struct recording *recording, const char *role);
uint64_t stats_row_packets_in(const struct stats_row *row, const struct kind_set *kinds);

/* The number of packets in the whole trace that have the role. */
uint64_t summary_stats_count(const struct recording *recording, const struct summary_stats *stats,
                             const char *role);
