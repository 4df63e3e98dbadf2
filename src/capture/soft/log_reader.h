/* Reads a thread's branch log, and turns its entries into packets and probe hits. */
#pragma once

#include "src/capture/soft/runtime/abi.h"

struct soft_task;
struct tracer;

struct log_reader {
    uint32_t position;
    uint32_t chunk;

    uint64_t ip;             /* where the last entry has led in traced code, or 0 */
    enum log_kind last_kind; /* of that entry */
    bool owes_timestamp;
    bool is_paused;  /* by --pause-on, or until --resume-on */
    bool is_stopped; /* by a tracestop filter */
};

void log_reader_begin(struct log_reader *reader);

/* The task may be running, or have no address space. */
void log_reader_drain(struct tracer *tracer, struct soft_task *task);

/* Writes the last packets of a thread whose log has been drained. */
void log_reader_end(struct soft_task *task);

/* Stops the trace where the log ends. log_reader_restart() goes on there, with a PSB. */
void log_reader_cut(struct soft_task *task);
void log_reader_restart(const struct tracer *tracer, struct soft_task *task);
