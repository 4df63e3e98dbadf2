/*
 * Decides when a snapshot is taken, and stores its triggers. A snapshot stays open for a moment, so
 * that the triggers of one stall share the snapshot and, with --split, its file.
 */
#pragma once

#include "src/capture/trigger.h"
#include "src/perfdata/annotations.h"

struct session;

/* Times that end in _ns are of the monotonic clock; the other times are those of the records. */
struct snapshots {
    struct trigger trigger;
    uint64_t gather_until_ns; /* 0 unless a call has fired, and others are about to */

    bool is_open;
    size_t stored_triggers; /* of the open snapshot */
    uint64_t opened_ns;
    uint64_t resumed_at; /* when the trace last continued after a copy of its rings */
};

/* Reads the probes, and takes or closes a snapshot if that is due. */
void snapshots_do_due_work(struct session *session);

/*
 * When snapshots_do_due_work() must run next, whether or not a probe fires; UINT64_MAX for never.
 */
uint64_t snapshots_due_ns(const struct snapshots *snapshots);

/* Takes a snapshot whose file, with --split, is complete at the return. False if it failed. */
bool snapshots_take(struct session *session, struct stored_trigger trigger);

/*
 * Takes the last snapshot if it is due. The source has stopped, and the session has its end.
 * `target_has_ended` means that an attached task's exit ended the recording.
 */
void snapshots_end(struct session *session, bool target_has_ended);

/* Whether the snapshots that --max-snapshots allows are all complete. */
bool snapshots_are_exhausted(const struct session *session);
