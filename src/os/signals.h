/* While recording, signals arrive on a descriptor, so that none can interrupt a drain. */
#pragma once

#include <signal.h>
#include <stdbool.h>

struct signals {
    int fd;
    sigset_t original_mask;
    struct sigaction original_sigchld;
    int stop;           /* the last signal that asked for a stop, or 0 */
    bool from_terminal; /* so the command has had it as well */
    bool wants_snapshot;
};

bool signals_begin(struct signals *signals);

/* Takes in the signals that have arrived. */
void signals_collect(struct signals *signals);

/* Back to how auxcap was started. The command calls this before exec. */
void signals_restore(const struct signals *signals);

/* Discards what is pending, then restores. */
void signals_end(struct signals *signals);
