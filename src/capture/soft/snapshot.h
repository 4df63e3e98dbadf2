/* Snapshot mode for soft_pt: keeps each thread's newest packets in memory. */
#pragma once

#include "src/capture/soft/output.h"

struct ended_thread {
    struct trace_stream stream;
    struct buffer packets;
    uint64_t importance;
    uint64_t end_time;
};

struct soft_snapshot {
    uint64_t size;                       /* the most that a snapshot takes from each thread */
    ARRAY_OF(struct ended_thread) ended; /* threads that have ended since the last snapshot */
    uint64_t ended_size;
};

/* Drops old packets once the buffer holds twice as much as a snapshot needs. */
void soft_snapshot_trim(const struct soft_snapshot *snapshot, struct trace_stream *stream,
                        struct buffer *packets);

/* Takes ownership of the thread's packets. */
void soft_snapshot_keep_ended(struct soft_snapshot *snapshot, struct ended_thread thread);

/*
 * Bounds the memory of the threads that have ended, by dropping the least important and then the
 * oldest. This is for when a thread starts, so that all the threads of a crashed process are kept.
 */
void soft_snapshot_limit_ended(struct soft_snapshot *snapshot);

/* Writes the newest packets of one thread, and empties `packets`. */
void soft_snapshot_write(const struct soft_snapshot *snapshot, struct soft_output *output,
                         struct trace_stream *stream, struct buffer *packets);

/* Writes and then frees the packets of the threads that have ended. */
void soft_snapshot_write_ended(struct soft_snapshot *snapshot, struct soft_output *output);

void soft_snapshot_free(struct soft_snapshot *snapshot);
