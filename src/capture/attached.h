/* Notices the end of the processes or threads that auxcap has attached to. */
#pragma once

#include "src/perfdata/annotations.h"
#include "src/plan/plan.h"

struct attached_task {
    pid_t id;
    int pidfd; /* readable once the process has ended; -1 for a thread, or on an old kernel */
};

struct attached {
    bool are_threads;
    ARRAY_OF(struct attached_task) running;
};

void attached_open(struct attached *attached, const struct plan_target *target);
void attached_close(struct attached *attached);

/*
 * Takes a task that has ended off the list, and returns its ID, or 0 if there is none. `end` is
 * END_EXIT with a status of -1 if the kernel no longer tells how the task ended.
 */
pid_t attached_take_ended(struct attached *attached, struct recording_end *end);
