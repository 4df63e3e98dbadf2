/* Writes soft_pt's packets to the file, with the sideband records that the kernel would write. */
#pragma once

#include "src/capture/output/data_file.h"

/* Where a thread's trace goes in the file. */
struct trace_stream {
    pid_t tid;
    bool has_number;
    uint32_t number;  /* the idx of its AUXTRACE records */
    uint64_t written; /* the stream offset, which includes bytes that snapshot mode has dropped */
};

/* The time-stamp counter and CLOCK_MONOTONIC, read at the same moment. */
struct clock_reading {
    uint64_t tsc;
    uint64_t ns;
};

struct soft_output {
    struct data_file *file;
    uint64_t sample_type;
    uint64_t sideband_id; /* the event ID in the sample_id of each sideband record */
    struct clock_reading first_reading, last_reading;
    double ns_per_cycle;
    uint64_t last_time;
    uint32_t stream_count;
    struct buffer records; /* sideband records that are not in the file yet */
};

struct thread_id {
    pid_t pid, tid;
};

void soft_output_init(struct soft_output *output, struct data_file *file, uint64_t sample_type);

/* The time increases with every call, so that all records and timestamps have a single order. */
uint64_t soft_output_time(struct soft_output *output);

/* Converts a value that the TSC had before the last soft_output_time(). */
uint64_t soft_output_time_of(const struct soft_output *output, uint64_t tsc);

/* Writes an AUXTRACE record, and empties `packets`. */
void soft_output_packets(struct soft_output *output, struct trace_stream *stream,
                         struct buffer *packets);

/* These functions queue sideband records for soft_output_end_round(). */
void soft_output_comm(struct soft_output *output, struct thread_id thread, bool by_exec);
void soft_output_mapping(struct soft_output *output, struct thread_id thread,
                         const struct code_mapping *mapping);
void soft_output_fork(struct soft_output *output, struct thread_id child, struct thread_id parent);
void soft_output_exit(struct soft_output *output, struct thread_id thread);

/* Writes the queued records to the file, which must be open. False if a write has failed. */
bool soft_output_end_round(struct soft_output *output);
