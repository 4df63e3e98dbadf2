/* The state of a soft_pt recording, which all of its tasks share. */
#pragma once

#include "src/capture/session.h"
#include "src/capture/soft/jit/watches.h"
#include "src/capture/soft/job_control.h"
#include "src/capture/soft/output.h"
#include "src/capture/soft/samples.h"
#include "src/capture/soft/snapshot.h"
#include "src/util/clock.h"

struct soft_process {
    pid_t pid;
    int pidfd; /* -1 for the command, whose end waitid() reports */
};

struct tracer {
    struct session *session;
    ARRAY_OF(struct soft_task *) tasks;
    ARRAY_OF(struct address_space *) spaces;
    ARRAY_OF(struct soft_process) processes;
    struct watches watches;
    struct soft_output output;
    struct soft_snapshot snapshot;
    struct soft_samples samples;
    struct job_control job_control;
    int alarm; /* an eventfd with which the doorbells wake the tracer */
    bool is_enabled;
    bool session_is_due;    /* a probe may have fired the trigger */
    bool shares_cpu;        /* the thread of the last request needs the tracer's CPU to go on */
    uint64_t spin_ns;       /* how long to busy-wait for the next request */
    bool has_served;        /* there has been a request since the last check for a job's stop */
    uint64_t stop_check_ms; /* the time of that check */
    unsigned stop_checks;

    uint64_t stop_signal_ms; /* when auxcap got a stop signal that is still undecided, or 0 */

    uint64_t command_signal_ms[NSIG]; /* when each signal last reached the command itself */
};

static inline void tracer_note_command_signal(struct tracer *tracer, uint64_t number)
{
    if (number < NSIG)
        tracer->command_signal_ms[number] = clock_monotonic_ms();
}
