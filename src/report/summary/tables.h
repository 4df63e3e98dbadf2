/* What a recording holds: the tables of a summary, with names for their addresses. */
#pragma once

#include "src/trace/symbolize.h"
#include "src/report/summary/stats.h"

enum { ENTRY_LIMIT = 32, PERCENTILE_COUNT = 4 };

struct entry {
    char *label; /* NULL where the location says it all */
    uint64_t count;
    uint64_t weight;
    struct location *location; /* NULL unless it is about an address */
};

typedef ARRAY_OF(struct entry) entry_list;

struct table {
    const struct topic *topic;
    const struct ranking *ranking;          /* for its totals, and whether it is exact */
    entry_list entries;                     /* at most ENTRY_LIMIT */
    uint64_t percentiles[PERCENTILE_COUNT]; /* of a latency */
};

/* The samples of one event. An entry's location is that of the function's commonest address. */
struct event_samples {
    uint64_t count;
    entry_list functions;
};

struct content {
    ARRAY_OF(struct table) tables;
    ARRAY_OF(entry_list) last_targets;      /* by the tally's rows, oldest first */
    ARRAY_OF(struct event_samples) samples; /* by event, as far as the last that has any */
    location_list locations;
};

/* 50, 90, 99 and 100. */
extern const unsigned content_percents[PERCENTILE_COUNT];

/* It borrows from both. */
struct content content_gather(const struct recording *recording, const struct tally *tally);
void content_free(struct content *content);
