/* Decides what a recording does next, from signals, control commands, probes and limits. */
#pragma once

#include "src/capture/child.h"
#include "src/capture/control.h"
#include "src/capture/output/data_file.h"
#include "src/capture/trigger.h"

/* What a source of trace has to be able to do. */
struct source {
    void *context;
    /* False if it cannot. */
    bool (*set_enabled)(void *context, bool enabled);
    /* It turns to the next file afterwards, if `with_turn`. */
    void (*take_snapshot)(void *context, bool with_turn);
    /* Moves all that is pending into the file, and updates the status's loss. False once writing
     * fails. */
    bool (*flush)(void *context);
};

struct director {
    const struct capture_job *job;
    struct problems *problems;
    struct signals *signals;
    struct control *control;
    struct data_file *file;
    struct event_set *events;
    int alarm; /* an eventfd with which another thread can ask for a flush */

    struct source source;
    struct trigger trigger;
    struct capture_status status;
    uint64_t start_ns;
    uint64_t enable_ns, stop_ns, flush_ns; /* when each is due; UINT64_MAX for never */
    bool has_been_enabled;
    bool stop_is_ours; /* a limit or a command ended it, not a signal or the command's end */
    bool owes_reply;   /* to "stop", once the file is complete */
};

/* The source has started, unless there is a delay. */
void director_begin(struct director *director, struct source source);

/* Returns when something may have happened, or after `limit_ms`. */
void director_wait(struct director *director, int limit_ms);

/* Does what is due. False once the recording is to end; a stop signal is left to the caller. */
bool director_act(struct director *director);

/* Takes the last snapshot, if one is due. The source has stopped. */
void director_end(struct director *director);
