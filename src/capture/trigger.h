/* Finds the calls that fire --snapshot-on among its probe hits, and times them. */
#pragma once

#include "src/plan/plan.h"

/* Only so many calls that fire together are kept, though all are counted. */
enum { TRIGGER_FIRED_LIMIT = 64 };

/*
 * A call's entry and exit have the same last three members. A call that an exception or longjmp()
 * has ended has no exit, and the next call in its frame replaces it.
 */
struct probe_hit {
    uint64_t time;
    pid_t tid;
    enum probe_action action;
    uint64_t owner; /* of the stack: a process if `frame` is set, else a thread or goroutine */
    uint64_t frame; /* the stack pointer; 0 if the stack can move */
    uint64_t return_address; /* or 0 */
};

struct pending_hit {
    struct probe_hit hit;
    uint64_t number; /* in the order in which the hits were added */
};

struct fired_call {
    pid_t tid;
    uint64_t time;     /* of its last probe hit */
    uint64_t duration; /* 0 unless the call was timed */
};

/* To initialize a trigger, zero it and set `min_duration_ns`. */
struct trigger {
    uint64_t min_duration_ns; /* a timed call fires the trigger if it takes at least this long */
    ARRAY_OF(struct fired_call) fired; /* oldest first; the caller empties the list */
    uint64_t call_count, fired_count;
    uint64_t slowest_ns;
    bool has_lost_hits;
    bool has_missed_exec; /* a process ran the function's file for a while without the probes */

    uint64_t hit_count;
    ARRAY_OF(struct pending_hit) pending;
    uint64_t complete_until;          /* no hit that is older than this is still to come */
    ARRAY_OF(struct probe_hit) calls; /* the calls that have not returned, oldest first */
};

/* Hits may be added in any order. Hits with equal times keep the order in which they came. */
void trigger_add_hit(struct trigger *trigger, struct probe_hit hit);

/*
 * Makes the next trigger_evaluate() take all hits up to the newest that has been added so far. The
 * caller must add any older hits before that call.
 */
void trigger_end_round(struct trigger *trigger);

/* Adds to `fired`. */
void trigger_evaluate(struct trigger *trigger);

/* Hits after `time` are missing, so later entries and exits no longer pair up. */
void trigger_note_lost_hits(struct trigger *trigger, uint64_t time);

/* For when the probes are disabled, and so will miss the exits of the open calls. */
void trigger_forget_calls(struct trigger *trigger);

/* How many calls that began at or before `time` have not returned yet. */
size_t trigger_count_calls_open_since(const struct trigger *trigger, uint64_t time);
void trigger_free(struct trigger *trigger);
