/*
 * Which threads are sure to have all the events, while auxcap attaches. A new thread inherits what
 * its parent has when the clone begins, but the FORK record is written when it ends. So the record
 * vouches for it only if the parent was seen outside a clone after it got its last event.
 */
#pragma once

#include "src/capture/perf/evlist.h"

/* A thread that has just got its events, and may be in a clone that began before. */
struct unsettled_thread {
    pid_t tid;
    uint64_t ticks; /* its CPU time then */
    uint64_t since_ms;
};

struct lineage {
    const channel_list *channels;
    word_list bytes_read; /* of each channel's data ring */
    struct pid_set opened;
    struct pid_set complete; /* they pass all the events on */
    struct pid_set doubtful; /* they have inherited some, or all */
    ARRAY_OF(struct unsettled_thread) unsettled;
    bool has_full_ring; /* so FORK records may be missing */
    bool has_overlap;   /* a thread may have both its own events and inherited ones */
};

struct lineage lineage_make(const channel_list *channels);
void lineage_free(struct lineage *lineage);

/* Reads the FORK records that have come, and leaves them in the rings. */
void lineage_update(struct lineage *lineage);

bool lineage_needs_events(const struct lineage *lineage, pid_t tid);

/* `is_late` tells that it was made after the opening began. */
void lineage_note_opened(struct lineage *lineage, pid_t tid, bool is_late);

/* Whether each clone that began too early has ended, so that /proc shows its thread. */
bool lineage_has_settled(struct lineage *lineage);
