/*
 * The catalogue of a recording: its records counted, and its trace located but not read. Making it
 * is the first of two passes over a file; packets.h is the second.
 */
#pragma once

#include "src/decode/decoder.h"
#include "src/perfdata/reader.h"

#define NO_CHUNK SIZE_MAX

/* Whose trace it is: a CPU's, or where `cpu` is -1 a thread's. Both are -1 for bare bytes. */
struct owner {
    int32_t cpu;
    int32_t tid;
};

/* The trace of one AUXTRACE record. */
struct chunk {
    struct file_section stored; /* with the record's padding */
    uint64_t size;              /* without it, where the next chunk tells how much that is */
    uint64_t stream_offset;
    struct owner owner;
    uint32_t buffer;
    size_t stream;    /* its index in `streams` */
    size_t continued; /* the chunk that carries on without a gap, or NO_CHUNK */
};

/* An AUX record that reports trouble. */
struct trace_loss {
    struct owner owner;
    uint64_t stream_offset; /* the end of the trace that the record covers */
    uint64_t flags;         /* PERF_AUX_FLAG_* */
};

/* What one buffer carried. */
struct stream {
    struct owner owner;
};

struct recording {
    struct input input;
    struct reader reader;
    bool raw;

    uint64_t record_counts[RECORD_TYPE_LIMIT];
    uint64_t unknown_records;
    uint64_t lost_records; /* the sum over the LOST records */

    bool has_trace;
    uint32_t auxtrace_type;
    word_list info;                /* the words of the AUXTRACE_INFO record */
    const struct decoder *decoder; /* NULL if there is no trace, or none for its type */

    ARRAY_OF(struct chunk) chunks;      /* in file order */
    ARRAY_OF(struct stream) streams;    /* by owner */
    ARRAY_OF(struct trace_loss) losses; /* by owner, then offset */
};

/* With a `raw` decoder the file is bare trace. Call recording_close() in any case. */
bool recording_open(struct recording *recording, const char *path, const struct decoder *raw,
                    struct problems *problems);
void recording_close(struct recording *recording);

/* Adds what keeps the file from being read in full: a warning for its ending, or a read error. */
void recording_report(const struct recording *recording, struct problems *problems);

int compare_owners(struct owner left, struct owner right);
