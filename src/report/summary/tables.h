/* The tables of a summary: the top entries of each metric, with symbols for their addresses. */
#pragma once

#include "src/report/summary/samples.h"
#include "src/report/summary/stats.h"
#include "src/trace/symbolize.h"

enum { TABLE_ENTRY_LIMIT = 32, TABLE_PERCENTILE_COUNT = 4 };

struct table_entry {
    char *label; /* NULL if the location is the label */
    uint64_t count;
    uint64_t weight;
    struct location *location; /* NULL unless the key is a code address */
};

typedef ARRAY_OF(struct table_entry) table_entry_list;

struct metric_table {
    const struct metric *metric;
    const struct top_counts *top;                 /* gives the totals and the error bound */
    table_entry_list entries;                     /* at most TABLE_ENTRY_LIMIT */
    uint64_t percentiles[TABLE_PERCENTILE_COUNT]; /* only for METRIC_LATENCY */
};

/* The samples of one event. Each entry has the location of its function's commonest address. */
struct event_samples {
    uint64_t count;
    table_entry_list functions;
};

struct summary_tables {
    ARRAY_OF(struct metric_table) metrics;
    /* Indexed like summary_stats.rows; oldest target first. */
    ARRAY_OF(table_entry_list) last_targets;
    /* Indexed by event, up to the last event that has samples. */
    ARRAY_OF(struct event_samples) samples;
    ARRAY_OF(struct location *) locations;
    const struct maps *maps;

    /* The code at an address depends on the time or the thread; see recount.h. */
    bool is_ambiguous;
};

/* 50, 90, 99 and 100. */
extern const unsigned table_percents[TABLE_PERCENTILE_COUNT];

/*
 * Call these in this order on zeroed tables, which then borrow from the arguments. The first may be
 * left out. The first two count the addresses again if they are ambiguous; see recount.h.
 */
void summary_tables_add_trace(struct summary_tables *tables, struct recording *recording,
                              struct summary_stats *stats);
void summary_tables_add_samples(struct summary_tables *tables, struct recording *recording,
                                struct sample_stats *samples);
void summary_tables_name(struct summary_tables *tables, const struct recording *recording,
                         struct binaries *binaries);
void summary_tables_free(struct summary_tables *tables);
