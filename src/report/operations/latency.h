/*
 * The latency, the misses and the data sources of sampled operations, by function and instruction.
 */
#pragma once

#include "src/report/operations/sites.h"

struct source_count {
    uint64_t source;
    uint64_t loads, cycles;
};

struct latency_counts {
    struct site_key key;
    struct code_site site; /* a function's has the offset 0 */
    uint64_t samples, loads, stores;
    uint64_t cycles;
    uint64_t tried[CHANCE_COUNT], missed[CHANCE_COUNT];
    ARRAY_OF(struct source_count) sources; /* the source with the most cycles comes first */
};

typedef HASHMAP_OF(struct latency_counts) latency_table;

/* Both tables are sorted by cycles, and so cannot be searched. */
struct latency_report {
    const struct sample_scope *scope;
    struct latency_counts sum;
    latency_table functions, instructions;
};

void latency_report_build(struct latency_report *report, struct sample_scope *scope);
void latency_report_free(struct latency_report *report);

/* `rows` is for each table; 0 for no limit. The second function adds to the open object. */
void latency_report_text(const struct latency_report *report, uint64_t rows, struct outbuf *out);
void latency_report_json(const struct latency_report *report, struct json *json);
