/*
 * The catalogue of a recording: its records counted, and its trace located but not read. Making it
 * is the first of two passes over a file; packets.h is the second.
 */
#pragma once

#include "src/decode/fragments.h"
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
    uint64_t run_size;          /* of this chunk and all that continue it */
    uint64_t stream_offset;
    struct owner owner;
    uint32_t buffer;
    bool continues;   /* an earlier chunk, without a gap */
    size_t stream;    /* its index in `streams` */
    size_t continued; /* the chunk that carries on from it, or NO_CHUNK */
};

#define TRANSFER_TROUBLE (PERF_AUX_FLAG_TRUNCATED | PERF_AUX_FLAG_PARTIAL | PERF_AUX_FLAG_COLLISION)

/* An AUX record: the kernel's account of a stretch of trace. */
struct transfer {
    struct owner owner;
    int32_t cpu;  /* on which it was written, or -1 */
    uint64_t end; /* in the stream */
    uint64_t size;
    uint64_t flags; /* PERF_AUX_FLAG_* */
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

    ARRAY_OF(struct chunk) chunks;   /* in file order */
    ARRAY_OF(struct stream) streams; /* by owner */

    /* By owner, then end. Those that report no trouble are kept only if they mark fragments. */
    ARRAY_OF(struct transfer) transfers;

    /* For a format that comes in fragments. */
    struct trace_layout layout;
    void *session;              /* the decoder's; NULL if it could not be opened */
    uint64_t undescribed_bytes; /* in the file, but in no fragment */
    uint64_t missing_bytes;     /* in AUX records, but not in the file */

    const char *fault; /* why the decoder gave up on a stream; known after a walk */
};

/*
 * With a `raw` decoder the file is bare trace. False if there is nothing to show; there can be
 * errors otherwise too. Call recording_close() in any case.
 */
bool recording_open(struct recording *recording, const char *path, const struct decoder *raw,
                    struct problems *problems);
void recording_close(struct recording *recording);

/* Adds what has kept the file from being read in full. */
void recording_report(const struct recording *recording, struct problems *problems);

/* "Intel PT", or a description of a type without a decoder. The caller frees it. */
char *recording_title(const struct recording *recording);

/* Whether the trace was made in software, not by a trace unit. */
bool recording_is_software(const struct recording *recording);

/* Of the kinds of packet. Ends with NULL, and can grow during a walk. */
const char *const *recording_kind_names(const struct recording *recording);

int compare_owners(struct owner left, struct owner right);

/* The index of the owner's first transfer that ends at or after `end`, or of whatever comes next.
 */
size_t first_transfer(const struct recording *recording, struct owner owner, uint64_t end);
