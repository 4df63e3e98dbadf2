/*
 * The records that say who ran while one AUX ring was filled: context switches, ITRACE_START and
 * AUX. A flight recorder keeps them for as long as the ring may hold their trace. An AUX record
 * gives the ring's head whenever the trace stops, and so shows how far the ring has moved on.
 */
#pragma once

#include "pmu/base/array.h"
#include "src/perfdata/records.h"

/* A point at which the trace stopped. */
struct ring_mark {
    size_t offset;   /* in `records`, just after the AUX record */
    uint64_t head;   /* as the AUX record has it */
    uint64_t traced; /* the least number of bytes that the trace can have had until then */
    uint64_t time;
};

struct ring_backlog_spec {
    uint64_t sample_type;
    uint64_t ring_length;   /* where the head wraps; 0 if the head is a running count */
    uint64_t snapshot_size; /* the most bytes that a snapshot takes */
};

/* To initialize the struct, zero it and set `spec`. The caller must serialize the calls. */
struct ring_backlog {
    struct ring_backlog_spec spec;
    struct buffer records;
    size_t stored_size; /* the open file has this many bytes of `records` */
    ARRAY_OF(struct ring_mark) marks;
    struct ring_mark newest;
    bool is_used;   /* the ring has had a trace */
    uint64_t since; /* the next snapshot has no trace from before this time */

    /* The next snapshot must take nothing from before `cut_head`. The caller clears `has_cut`. */
    bool has_cut;
    uint64_t cut_head;

    /* Switches were dropped, although the ring may still hold their trace. */
    bool lacks_switches;
    uint64_t lacks_from; /* the time of the first such switch that the open file lacks, or 0 */
};

/* Returns false for a record of another type. Records must come in the order of the data ring. */
bool ring_backlog_add(struct ring_backlog *backlog, const struct perf_event_header *header,
                      struct cursor body);

/* Drops the records that only trace before the newest `size` bytes would need. */
void ring_backlog_keep(struct ring_backlog *backlog, uint64_t size);

/* Gives up the trace that ended before `time`. */
void ring_backlog_cut_before(struct ring_backlog *backlog, uint64_t time);

/* Appends the records that the file does not have yet. */
void ring_backlog_store(struct ring_backlog *backlog, bool is_new_file, struct buffer *records);
void ring_backlog_free(struct ring_backlog *backlog);
