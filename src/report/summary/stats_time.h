/* Distributes the volume of trace over time. Segments must be added in file order. */
#pragma once

#include "src/report/summary/stats.h"
#include "src/trace/packets/segments.h"

struct timing {
    const struct recording *recording;
    struct summary_stats *stats;
    struct histogram by_records;        /* the fallback for a trace without timestamps */
    struct time_span *spans_by_records; /* the fallback for summary_stats.chunk_spans */
    uint64_t bytes_done;
    struct time_span *chunk_span; /* of the chunk that is being added, or NULL */
};

/* `stats` must already have its rows. */
struct timing timing_begin(const struct recording *recording, struct summary_stats *stats);
void timing_add(struct timing *timing, struct stats_row *row, const struct segment_stats *collected,
                const struct segment *segment);

/* Sets the unit, the time spans and the histogram of the statistics. */
void timing_end(struct timing *timing);
