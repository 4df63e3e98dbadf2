/*
 * soft_pt: follows a command's real control flow without trace hardware, and writes it as Intel PT.
 * docs/soft_pt.md has the design.
 */
#pragma once

#include "src/capture/build_ids.h"
#include "src/capture/child.h"
#include "src/capture/events.h"

struct soft_job {
    const struct event_set *events; /* never opened: they give the records their ids */
    struct child *child;
    struct signals *signals;
    struct writer *writer;
    struct mapped_files *files;
    struct problems *problems;
};

/* Takes hold of the child before it is released. False if ptrace is not allowed. */
bool soft_attach(const struct child *child, struct problems *problems);

/*
 * Traces until the command ends, a signal asks for a stop, or the file cannot be written. Whatever
 * still runs then is left running, untraced.
 */
void soft_record(const struct soft_job *job);
