/* The recording loop. It reacts to signals, control commands, triggers and limits. */
#pragma once

#include "src/capture/attached.h"
#include "src/capture/child.h"
#include "src/capture/control.h"
#include "src/capture/output/data_file.h"
#include "src/capture/snapshots.h"
#include "src/capture/source.h"
#include "src/capture/view.h"

#include <poll.h>

struct delivered_signal {
    int number;
    pid_t tid;
    uint64_t time; /* in the time of the records; 0 if unknown */
    pid_t pid;     /* of an attached process; 0 for the command */
};

struct session {
    /* The caller of session_record() sets these. */
    const struct plan *plan;
    const struct capture_view *view;
    struct problems *problems;
    struct signals *signals;
    struct control *control;
    struct child *child; /* its pid is 0 if there is no command */
    struct data_file *file;
    int alarm; /* an eventfd with which another thread can ask for a flush */
    const struct source *source;
    void *source_context;

    struct snapshots snapshots;
    struct attached attached;
    bool attached_may_have_ended;
    struct capture_status status;
    uint64_t start_ns;
    uint64_t enable_ns, stop_ns, flush_ns; /* when each action is due; UINT64_MAX for never */
    bool has_been_enabled;
    uint32_t left_running;    /* processes that the source still followed when it stopped */
    struct recording_end end; /* its reason is END_NOT_STORED until the recording ends */
    struct delivered_signal last_signal;
    bool stop_is_ours; /* auxcap ended the recording: a limit, "stop", or an attached task's exit */
    bool owes_reply;   /* "stop" is acknowledged once the file is complete */
};

/* Records from an open source until the recording ends. False if the command did not start. */
bool session_record(struct session *session);

/*
 * For a source: sleeps until the session may have work to do, one of `source_fds` is ready, or
 * `limit_ms` has passed. Fills in the revents of `source_fds`.
 */
void session_wait(struct session *session, struct pollfd *source_fds, size_t count, int limit_ms);

/*
 * For a source: a thread of the command's own process, or of an attached process, is getting a
 * signal. If that process dies of the signal that was noted last, the file names that thread.
 */
void session_note_signal(struct session *session, struct delivered_signal signal);

/* The trigger of the snapshot that follows END_SIGNAL. */
struct stored_trigger session_crash_trigger(const struct session *session,
                                            const struct recording_end *end);

/* Finishes the file, and continues in the next. */
void session_rotate(struct session *session);
