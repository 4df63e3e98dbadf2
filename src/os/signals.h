/* While recording, signals arrive on a descriptor, so that none can interrupt a drain. */
#pragma once

#include <signal.h>
#include <stdbool.h>

struct signals {
    int fd;
    sigset_t original_mask;
    struct sigaction original_sigchld;
    _Atomic int stop;   /* the last signal that asked for a stop, or 0 */
    bool from_terminal; /* the command got the signal too */
    bool wants_snapshot;
};

bool signals_begin(struct signals *signals);

/* Reads the pending signals into `signals`. */
void signals_collect(struct signals *signals);

/* Whether a signal asks for a stop, collected or not. Any thread may call this. */
bool signals_want_stop(const struct signals *signals);

/* Restores the signal state that auxcap started with. The command calls this before exec. */
void signals_restore(const struct signals *signals);

/* Discards the pending signals, then calls signals_restore(). */
void signals_end(struct signals *signals);
