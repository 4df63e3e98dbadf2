/*
 * soft_pt: follows a command's real control flow without trace hardware, and writes it as Intel PT.
 * docs/soft_pt.md has the design.
 */
#pragma once

#include "src/capture/session.h"

struct soft_job {
    struct director *director;
    const struct event_set *events; /* never opened: they give the records their ids */
    struct child *child;
    struct signals *signals;
    struct data_file *file;
    struct problems *problems;
};

/* Takes hold of the child before it is released. False if ptrace is not allowed. */
bool soft_attach(const struct child *child, struct problems *problems);

/*
 * Traces until the command ends, or a signal or the director stops it. Whatever
 * still runs then is left running, untraced.
 */
void soft_record(const struct soft_job *job);
