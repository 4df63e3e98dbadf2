/*
 * The catalogue of a recording: its records counted, and its trace located but not read. Making it
 * is the first of two passes over a file; packets.h is the second.
 */
#pragma once

#include "src/decode/fragments.h"
#include "src/perfdata/reader.h"
#include "src/trace/maps.h"
#include "src/util/top_counts.h"
#include "src/report/summary/histogram.h"

#define NO_CHUNK UINT32_MAX

/* Whose trace it is: a CPU's, or where `cpu` is -1 a thread's. Both are -1 for bare bytes. */
struct owner {
    int32_t cpu;
    int32_t tid;
};

/* The trace of one AUXTRACE record, or of one sample. */
struct chunk {
    struct file_section stored; /* with the record's padding */
    uint64_t size;              /* without it, where the next chunk tells how much that is */
    uint64_t repeated;          /* its first bytes, which the snapshot before it has too */
    uint64_t run_size;          /* of this chunk and all that continue it */
    uint64_t stream_offset;
    uint64_t time; /* of the last record before it that has one, or 0 */
    struct owner owner;
    uint32_t buffer;
    int32_t pid;        /* or ANY_PID */
    uint32_t stream;    /* its index in `streams` */
    uint32_t continued; /* the chunk that carries on from it, or NO_CHUNK */
    bool continues;     /* an earlier chunk, without a gap */
    bool in_sample;
    bool in_spool; /* its sample does not lie in the input as it is */
};

#define TRANSFER_TROUBLE (PERF_AUX_FLAG_TRUNCATED | PERF_AUX_FLAG_PARTIAL | PERF_AUX_FLAG_COLLISION)

/* An AUX record: the kernel's account of a stretch of trace. */
struct transfer {
    struct owner owner;
    int32_t cpu;    /* on which it was written, or -1 */
    uint32_t flags; /* PERF_AUX_FLAG_* */
    uint64_t end;   /* in the stream */
    uint64_t size;
};

typedef ARRAY_OF(struct transfer) transfer_list;

/* An ITRACE_START record. */
struct trace_start {
    struct owner owner;
    uint64_t time;
};

/* What one buffer carried. */
struct stream {
    struct owner owner;
};

struct reading_options {
    const struct decoder *raw; /* if the file is bare trace */
    unsigned threads;          /* 0 for as many as help */
    bool with_sideband;        /* keep the maps and the samples' addresses */

    /* Optional, and called often, by one thread at a time. False gives up the reading. */
    bool (*on_progress)(uint64_t done, uint64_t total);
};

struct recording {
    struct reading_options options;
    const char *path; /* as it was given */
    char *data_path;  /* in the directory form; else NULL, as is `kallsyms` */
    char *kallsyms;
    struct input input;
    struct input spool;
    struct reader reader;
    bool lacks_compressed; /* records, which could not be expanded */
    uint64_t cut_parts;    /* of the files data.N */

    uint64_t record_counts[RECORD_TYPE_LIMIT];
    uint64_t unknown_records;
    uint64_t lost_records; /* the sums over the LOST and the LOST_SAMPLES records */
    uint64_t lost_samples;
    uint64_t first_time; /* of any record; 0 if none has a time */
    uint64_t latest_time;
    word_list loss_times; /* of the records that tell of a loss that has no place in a stream */

    struct maps maps;
    word_list sample_counts;      /* by event */
    struct ranking sample_places; /* the key is the address; for the tag, see sample_tag() */
    struct timeline sample_times;

    bool has_trace;
    uint32_t auxtrace_type;
    struct trace_facts facts;
    const struct decoder *decoder; /* NULL if there is no trace, or none for its type */
    uint64_t aux_bytes;
    uint64_t announced_bytes; /* by AUX records, but for those of snapshots */
    uint64_t missing_bytes;   /* of those, not in the file */
    uint64_t repeated_bytes;  /* of snapshots, that the one before has too */

    ARRAY_OF(struct chunk) chunks;   /* in file order */
    ARRAY_OF(struct stream) streams; /* by owner */
    ARRAY_OF(struct trace_start) starts;

    /* By owner, then end. Those that report no trouble are kept only if they mark fragments. */
    transfer_list transfers;
    transfer_list gaps; /* those after which a full buffer lost trace */

    /* For a format that comes in fragments. */
    struct trace_layout layout;
    void *session;              /* the decoder's; NULL if it could not be opened */
    uint64_t undescribed_bytes; /* in the file, but in no fragment */

    const char *fault; /* why the decoder gave up on a stream; known after a walk */
};

/*
 * `path` is a file, "-", or a directory from --kcore or --threads. False if there is nothing to
 * show; there can be errors otherwise too. Call recording_close() in any case.
 */
bool recording_open(struct recording *recording, const char *path,
                    const struct reading_options *options, struct problems *problems);
void recording_close(struct recording *recording);

/* Adds what has kept the file from being read in full. */
void recording_report(const struct recording *recording, struct problems *problems);

/* Tells of progress. False if the reading is to be given up. */
bool recording_goes_on(const struct recording *recording, uint64_t done, uint64_t total);

/* Why the file is incomplete, or NULL. */
const char *recording_ending(const struct recording *recording);

/* "Intel PT", or a description of a type without a decoder. The caller frees it. */
char *recording_title(const struct recording *recording);

/* Whether the trace was made in software, not by a trace unit. */
bool recording_is_software(const struct recording *recording);

/* NULL if the file has no event. */
const struct file_event *recording_trace_event(const struct recording *recording);

/* Of the kinds of packet. Ends with NULL, and can grow during a walk. */
const char *const *recording_kind_names(const struct recording *recording);

static inline struct input *chunk_input(struct recording *recording, const struct chunk *chunk)
{
    return chunk->in_spool ? &recording->spool : &recording->input;
}

static inline uint64_t sample_tag(size_t event, int32_t pid)
{
    return (uint64_t)event << 32 | (uint32_t)pid;
}
