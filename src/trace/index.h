/*
 * The AUX index: where a recording's trace lies in the file, and where the trace has gaps.
 *
 * A stream is the trace of one AUX buffer, and consists of chunks. To read a stream in order, start
 * at stream.first_chunk and follow chunk.next. The new bytes of a chunk run from `repeated` to
 * `size`. Trace is missing before a chunk whose `continues` is false, and at each chunk_find_gap().
 */
#pragma once

#include "src/decode/fragments.h"
#include "src/trace/input.h"

#define NO_CHUNK UINT32_MAX
#define NO_GAP UINT64_MAX
#define AUX_LOSS_FLAGS (PERF_AUX_FLAG_TRUNCATED | PERF_AUX_FLAG_PARTIAL | PERF_AUX_FLAG_COLLISION)

/* The CPU of a buffer, or its thread if `cpu` is -1. Both are -1 for a raw trace file. */
struct stream_key {
    int32_t cpu;
    int32_t tid;
};

/* The trace of one AUXTRACE record or of one AUX sample. perf calls this an auxtrace buffer. */
struct chunk {
    struct file_section stored; /* includes the record's padding */
    uint64_t size;              /* excludes the padding, if the next chunk's offset reveals it */
    uint64_t repeated;          /* the number of leading bytes that the previous snapshot has too */
    uint64_t run_size;          /* the size of this chunk and of all chunks that continue it */
    uint64_t stream_offset;
    uint64_t reference; /* of the AUXTRACE record: a reading of the trace's clock */
    uint64_t time;      /* of the last record before the chunk that has a time, or 0 */
    struct stream_key key;
    uint32_t buffer;   /* the idx field of the AUXTRACE record */
    int32_t pid;       /* or ANY_PID */
    int32_t tid;       /* of an AUX sample */
    uint32_t snapshot; /* its number, from 1, in a recording of snapshots */
    uint32_t stream;   /* an index in aux_index.streams */
    uint32_t next;     /* the next chunk of the stream, or NO_CHUNK */
    bool is_continued; /* the next chunk follows without a gap */
    bool continues;    /* this chunk follows the previous chunk without a gap */
    bool in_sample;    /* the chunk is the PERF_SAMPLE_AUX data of a sample */
    bool in_spool;     /* `stored` is a range of the spool, not of the main file */
};

/* A PERF_RECORD_AUX: a range of a stream, as the kernel reported it. */
struct aux_range {
    struct stream_key key;
    int32_t cpu;    /* on which the record was written, or -1 */
    int32_t tid;    /* that ran there then, or -1 */
    uint32_t flags; /* PERF_AUX_FLAG_* */
    uint64_t end;   /* an offset in the stream */
    uint64_t size;
    uint64_t time;                 /* of the last record that had a time */
    const struct aux_cause *cause; /* only in aux_index.gaps */
};

typedef ARRAY_OF(struct aux_range) aux_range_list;

/* How often a cause occurred. Records that report the same gap count once. */
struct aux_cause_count {
    const struct aux_cause *cause;
    uint64_t count;
};

/* A PERF_RECORD_ITRACE_START. */
struct trace_start {
    struct stream_key key;
    uint64_t time;
};

struct stream {
    struct stream_key key;
    uint32_t first_chunk;
};

/* A zeroed struct is empty. */
struct aux_index {
    ARRAY_OF(struct chunk) chunks;   /* in file order */
    ARRAY_OF(struct stream) streams; /* sorted by key */
    ARRAY_OF(struct trace_start) starts;

    /* Sorted by key, then by end. Records without AUX_LOSS_FLAGS are kept only for fragments. */
    aux_range_list ranges;
    aux_range_list gaps; /* `end` is where trace is missing; in the same order */
    ARRAY_OF(struct aux_cause_count) causes;

    uint64_t aux_bytes;
    uint64_t reported_bytes; /* the sum over the AUX records, except those of snapshots */
    uint64_t missing_bytes;  /* reported by AUX records, but not in the file */
    uint64_t repeated_bytes; /* in two snapshots that overlap */

    /* Only for a format that is decoded in fragments. */
    struct trace_layout layout;
    uint64_t undescribed_bytes; /* in the file, but in no fragment */
};

void aux_index_free(struct aux_index *index);

/* The key of a CPU's buffer, or of a thread's buffer if `cpu` is negative. */
struct stream_key stream_key_of(int32_t cpu, int32_t tid);
int stream_key_compare(struct stream_key left, struct stream_key right);

void aux_ranges_sort(aux_range_list *ranges);

/* The stream's first AUX record that ends at or after `end`, or NULL. The longest wins a tie. */
const struct aux_range *aux_ranges_find(const aux_range_list *ranges, struct stream_key key,
                                        uint64_t end);

/* The first offset in the chunk, at or after `from`, where a driver lost trace; or NO_GAP. */
uint64_t chunk_find_gap(const struct aux_index *index, const struct chunk *chunk, uint64_t from);

/* Whether the driver overwrote the trace before the chunk's first byte. */
bool chunk_follows_overwritten(const struct aux_index *index, const struct chunk *chunk);

/*
 * Copies `size` bytes from offset `from` of the chunk. Returns false after a read error, which
 * recording_report() reports. Threads may call this function at the same time.
 */
bool chunk_read(struct recording_input *input, const struct chunk *chunk, uint64_t from,
                void *bytes, size_t size);
