/* Places a tally's trace in time, piece by piece in file order. */
#pragma once

#include "src/trace/packets/segments.h"
#include "src/report/summary/stats.h"

struct timing {
    const struct recording *recording;
    struct tally *tally;
    struct timeline by_records; /* in case the trace has no timestamps */
    uint64_t bytes_done;
};

/* The tally has its rows. */
struct timing timing_begin(const struct recording *recording, struct tally *tally);
void timing_add(struct timing *timing, struct tally_row *row, const struct gleanings *gleanings,
                const struct piece *piece);

/* Gives the tally its unit, spans and timeline. */
void timing_end(struct timing *timing);
