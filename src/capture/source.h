/* The interface of a source of trace: the kernel's perf events, or soft_pt. */
#pragma once

#include "src/capture/output/header.h"
#include "src/capture/trigger.h"

struct session;

/* The operations are listed in the order in which a recording first calls them. */
struct source {
    /*
     * Prepares to trace the session's target. The command has been forked, but has not called exec.
     * Sets the context that the other operations take. Call close() even after a failure.
     */
    bool (*open)(struct session *session, void **context);

    /* What the file's header needs. The caller frees the list of IDs. */
    struct trace_clock (*clock)(void *context);
    struct header_event_ids (*event_ids)(void *context);

    /* Starts the trace and the command. The file exists by now. False if the command failed. */
    bool (*start)(void *context);

    /* Passes new probe hits to the trigger. NULL if the source has no probes. */
    void (*feed_trigger)(void *context, struct trigger *trigger);

    /* Returns false, after a warning, if the source cannot make the change. */
    bool (*set_enabled)(void *context, bool enabled);

    /* The time in the clock of the records, or 0 if it cannot be read. */
    uint64_t (*now)(void *context);

    /* Writes the trace that is new since the last call, and the sideband that the trace needs. */
    void (*take_snapshot)(void *context);

    /* Continues in the next file of --split. NULL if data_file_rotate() is all that it takes. */
    void (*rotate)(void *context);

    /* Writes all pending data, and updates the session's loss counts. False if a write failed. */
    bool (*flush)(void *context);

    /*
     * Traces until the session may have work to do, and sleeps only in session_wait(). Returns
     * false once the command's exit or a stop signal has ended the recording.
     */
    bool (*run)(void *context);

    /*
     * Stops the trace and writes the remaining data; a last snapshot may follow. Returns false if
     * the command turns out not to have started.
     */
    bool (*stop)(void *context);

    void (*close)(void *context);
};

const struct source *source_for_plan(const struct plan *plan);
