/* The summary of a recording, as `auxcap summary` and the end of `auxcap record` print it. */
#pragma once

#include "src/report/explain/explain.h"
#include "src/report/summary/tables.h"
#include "src/report/summary/verdict.h"
#include "src/util/outbuf.h"

/* The data from which both the text and the JSON are written. */
struct summary {
    struct recording *recording;
    const struct sample_stats *samples;
    struct binaries *binaries;
    struct summary_stats stats;
    struct verdict verdict;
    struct summary_tables tables;
    struct explanation explanation;
    string_list next_steps;
};

/* How much a summary reads. Each step includes those before it. */
enum summary_depth {
    SUMMARY_OF_RECORDS,
    SUMMARY_OF_PACKETS, /* which the verdict needs */
    SUMMARY_OF_SCREEN,  /* the flow, and the tables that one screen has */
    SUMMARY_IN_FULL,
};

/* Borrows `recording` and `samples`. */
void summary_make(struct summary *summary, struct recording *recording,
                  struct sample_stats *samples, enum summary_depth depth,
                  struct binary_places places);
void summary_free(struct summary *summary);

/* Adds the summary's keys to the open object. */
void summary_json(const struct summary *summary, struct json *json);

struct summary_view {
    bool utf8;
    bool verbose; /* add what does not fit on one screen */
    bool has_packet_count;
    uint64_t packet_count; /* the first packets to list, in place of the usual few */
};

void summary_text(const struct summary *summary, const struct summary_view *view,
                  struct outbuf *out);

/* A row for the file, followed by its losses. */
void summary_brief(const struct summary *summary, struct outbuf *out);

/* Parts of summary_text(): the amount of trace in each buffer, and the tables. */
void summary_buffers(const struct summary *summary, const struct summary_view *view,
                     struct outbuf *out);
void summary_content(const struct summary *summary, const struct summary_view *view,
                     struct outbuf *out);

/* Writes only the "Loss:" lines of the verdict. */
void summary_losses(const struct summary *summary, struct outbuf *out);

/* The thread that got the fatal signal, or -1 if the file does not tell. */
int32_t summary_signalled_thread(const struct summary *summary);

struct named_count {
    const char *name;
    uint64_t count;
};

typedef ARRAY_OF(struct named_count) named_count_list;

/* Return the counts that are not 0, largest first. The caller frees the items. */
named_count_list summary_packet_counts(const struct recording *recording,
                                       const struct stats_row *row);
named_count_list summary_record_counts(const struct recording *recording);

/* Returns the histogram of the trace, or of the samples if there is no trace. */
const struct histogram *summary_histogram(const struct summary *summary, enum time_unit *unit);
