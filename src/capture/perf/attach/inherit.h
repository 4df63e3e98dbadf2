/*
 * Tracks which threads are certain to have all the events while auxcap attaches. A new thread
 * inherits the events that its parent has when clone() begins, but the FORK record is written when
 * clone() ends. So the record proves full inheritance only if the parent was seen outside clone()
 * after its last event was opened.
 */
#pragma once

#include "src/capture/perf/evlist.h"

/* A thread whose events have just been opened, and that may be in a clone() that began earlier. */
struct busy_thread {
    pid_t tid;
    uint64_t ticks; /* the thread's CPU time when its events were opened */
    uint64_t since_ms;
};

struct inheritance {
    const perf_mmap_list *mmaps;
    word_list bytes_read; /* of each mmap's data ring */
    struct pid_set opened;
    struct pid_set complete;         /* threads whose children inherit all the events */
    struct pid_set partly_inherited; /* threads that may have inherited only some events */
    ARRAY_OF(struct busy_thread) busy;
    bool has_full_ring; /* FORK records may be missing */
    bool has_overlap;   /* a thread may have both its own and inherited events */
};

struct inheritance inherit_make(const perf_mmap_list *mmaps);
void inherit_free(struct inheritance *inheritance);

/* Reads the new FORK records, and leaves them in the rings. */
void inherit_update(struct inheritance *inheritance);

bool inherit_needs_events(const struct inheritance *inheritance, pid_t tid);

/* `is_late` means that the thread was created after auxcap began to attach. */
void inherit_note_opened(struct inheritance *inheritance, pid_t tid, bool is_late);

/* Whether every clone() that began too early has returned, so that /proc lists its new thread. */
bool inherit_clones_have_finished(struct inheritance *inheritance);
