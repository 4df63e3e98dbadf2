/*
 * The cache lines that several threads use. Sharing is true where a thread uses an offset that
 * another thread stores to, or stores to an offset that another thread uses. It is false where the
 * threads' offsets differ, and they only meet in the line.
 */
#pragma once

#include "src/report/operations/sites.h"

enum sharing_kind { SHARING_NONE, SHARING_FALSE, SHARING_TRUE, SHARING_KIND_COUNT };

struct access_counts {
    uint64_t loads, stores;
    uint64_t peer_loads; /* whose data came from another core's cache */
    uint64_t cycles;
};

/* A physical line, or a virtual line of one process or of the kernel. */
struct line_key {
    uint64_t address;
    int32_t space;  /* a pid, or a negative number for the other kinds */
    uint32_t image; /* tells apart the address spaces that the pid has had */
};

/* What one instruction of one thread did at one offset. */
struct line_access {
    struct access_key {
        struct line_key line;
        struct site_key site;
        int32_t user; /* the tid; for an unknown thread, a negative number for its CPU */
        uint32_t offset;
    } key;
    struct code_site site;
    struct access_counts counts;
    uint64_t address;       /* virtual, of the first such sample */
    struct sample_id first; /* of that sample */
};

/* A run of accesses: those of an offset, or of a whole line. */
struct access_group {
    const struct line_access *accesses;
    size_t count;
    struct access_counts counts;
    enum sharing_kind sharing;
};

struct shared_line {
    struct access_group all;
    ARRAY_OF(struct access_group) offsets; /* in order; each has its accesses sorted by user */
    bool is_physical;
};

struct sharing_report {
    struct sample_scope *scope;
    struct access_counts sum; /* of all loads and stores, shared or not */
    HASHMAP_OF(struct line_access) accesses;

    /* Lines with stores come first, then those with the most peer loads, then the most cycles. */
    ARRAY_OF(struct shared_line) lines;
};

void sharing_report_build(struct sharing_report *report, struct sample_scope *scope);
void sharing_report_free(struct sharing_report *report);

/* `rows` counts lines; 0 for no limit. The second function adds to the open object. */
void sharing_report_text(const struct sharing_report *report, uint64_t rows, struct outbuf *out);
void sharing_report_json(const struct sharing_report *report, struct json *json);

static inline void access_counts_add(struct access_counts *sum, struct access_counts counts)
{
    sum->loads += counts.loads;
    sum->stores += counts.stores;
    sum->peer_loads += counts.peer_loads;
    sum->cycles += counts.cycles;
}
