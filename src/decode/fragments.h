/*
 * The operations of a format that needs the sideband to be decoded, as CoreSight does. One buffer
 * can carry the trace of several CPUs. The range of each AUX record is a fragment, and the decoder
 * is reset for each fragment.
 */
#pragma once

#include "src/decode/decoder.h"

enum { FRAGMENT_FRAME_SIZE = 16 };

/* A PERF_RECORD_AUX_OUTPUT_HW_ID. */
struct hw_id_record {
    int32_t cpu;
    uint64_t value;
};

/* The formats that one stream contains. perf calls a stream an auxtrace queue. */
struct trace_queue {
    int32_t cpu; /* -1 for a per-thread buffer */
    bool has_frames;
    bool has_raw;
};

/* The information from the file that is needed to set up the decoder. */
struct trace_layout {
    const word_list *info;
    bool raw_by_default;
    ARRAY_OF(struct hw_id_record) ids;
    ARRAY_OF(struct trace_queue) queues;
};

struct fragment {
    size_t queue;
    int32_t cpu;       /* the CPU on which the kernel wrote the AUX record, or -1 */
    uint64_t position; /* in the stream */
    uint64_t size;
    bool raw; /* the trace has no formatter frames */
};

/* Formatted trace under a trace ID that the file gives to no CPU. It cannot be decoded. */
struct unclaimed_trace {
    uint64_t bytes; /* with the bytes that the formatter adds */
    uint8_t first_id;
};

struct fragment_sink {
    void *context;
    bool wants_text; /* if false, packets have only a kind, which is much faster */
    void (*packet)(void *context, const struct packet *packet, int32_t cpu);

    /*
     * Optional. Counts each source's bytes before its first sync point, which then yield no
     * packets.
     */
    uint64_t *skipped_bytes;
    struct unclaimed_trace *unclaimed;
};

struct fragment_decoder {
    /*
     * Returns a session; or NULL, with the cause and the remedy in `error` for the caller to free.
     */
    void *(*open)(const struct trace_layout *layout, char **error);
    void (*close)(void *session);

    /*
     * Lists the trace IDs that the file gives to CPUs, as "0x10, 0x12". The caller frees the text.
     */
    char *(*list_ids)(const void *session);

    /* The list ends with NULL. It grows as new kinds are decoded, in no fixed order. */
    const char *const *(*kind_names)(const void *session);

    /* Whether trace that no AUX record describes is raw, and not in formatter frames. */
    bool (*is_raw_by_default)(const word_list *info);

    char *(*write_heading)(const void *session, char *out, const struct fragment *fragment);

    /* Each decoding thread needs its own reader. */
    void *(*open_reader)(void *session);
    void (*close_reader)(void *reader);

    /*
     * After begin(), feed() gets the fragment's bytes. Only the last call may have a partial frame.
     */
    void (*begin)(void *reader, const struct fragment *fragment, const struct fragment_sink *sink);
    void (*feed)(void *reader, const uint8_t *bytes, size_t size);
};
