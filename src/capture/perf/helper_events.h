/*
 * Events that the recorder opens for its own information. They are not in the plan or in the file,
 * and a recording does without any that cannot be opened.
 */
#pragma once

#include "src/capture/perf/evlist.h"

struct session;

/* A zeroed struct has no events. */
struct helper_events {
    struct perf_mmap clock; /* not mapped until the first use */
    perf_mmap_list signals; /* one for each CPU */
};

/* The time in the clock of the records, or 0. Call this in the main thread only. */
uint64_t helper_events_now(struct helper_events *helpers, const struct plan *plan);

/* Starts to watch which thread gets a fatal signal. This needs root. */
void helper_events_watch_signals(struct helper_events *helpers, struct evlist *evlist);

/* Calls session_note_signal() for each new fatal signal of the target. */
void helper_events_read_signals(const struct helper_events *helpers, struct session *session);
void helper_events_close(struct helper_events *helpers);
