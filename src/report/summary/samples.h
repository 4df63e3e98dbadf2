/* Counts a recording's samples for a summary, while the recording is being opened. */
#pragma once

#include "src/report/summary/histogram.h"
#include "src/trace/recording.h"
#include "src/util/top_counts.h"

/* A zeroed struct is empty. */
struct sample_stats {
    word_list counts;            /* by event */
    struct top_counts addresses; /* the key is the IP; the tag is the event << 32 | the pid */
    bool by_mapping;             /* the tag has a mapping in place of the pid; see recount.h */
    struct histogram times;
};

/* The visitor for reading_options.samples that fills `stats`. */
struct sample_visitor sample_stats_visitor(struct sample_stats *stats);
void sample_stats_free(struct sample_stats *stats);
