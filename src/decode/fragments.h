/*
 * A format whose bytes do not speak for themselves. One buffer can carry several CPUs' trace, and
 * what each AUX record covers is a fragment that is decoded from a fresh start.
 */
#pragma once

#include "src/decode/decoder.h"

enum { FRAME_SIZE = 16 };

/* What an AUX_OUTPUT_HW_ID record says. */
struct announced_id {
    int32_t cpu;
    uint64_t value;
};

/* What one buffer carried. */
struct queue {
    int32_t cpu; /* -1 for a thread's */
    bool has_frames;
    bool has_raw;
};

/* All that a file says about how its trace is to be read. */
struct trace_layout {
    const word_list *info;
    bool raw_by_default;
    ARRAY_OF(struct announced_id) ids;
    ARRAY_OF(struct queue) queues;
};

struct fragment {
    size_t queue;
    int32_t cpu;       /* on which the kernel wrote its AUX record, or -1 */
    uint64_t position; /* in its stream */
    uint64_t size;
    bool raw; /* else it is in frames */
};

struct fragment_sink {
    void *context;
    bool wants_text; /* without it, packets have only a kind, which is much quicker */
    void (*packet)(void *context, const struct packet *packet, int32_t cpu);

    /* If given, a source's bytes before its first sync point are added here, and make no packet. */
    uint64_t *skipped_bytes;
};

struct fragment_decoder {
    /* NULL, with problems, if the layout is unsound. `name` is the file's. */
    void *(*open)(const struct trace_layout *layout, const char *name, struct problems *problems);
    void (*close)(void *session);

    /* Ends with NULL, and grows as packets are seen, in no fixed order. */
    const char *const *(*kind_names)(const void *session);

    /* For trace that no AUX record describes. */
    bool (*is_raw_by_default)(const word_list *info);

    char *(*write_heading)(const void *session, char *out, const struct fragment *fragment);

    /* As the decoder's own describe(). */
    void (*describe)(const void *session, const extract_list *extracts, struct tool_setup *setup);

    /* Each thread that decodes needs a reader of its own. */
    void *(*open_reader)(void *session);
    void (*close_reader)(void *reader);

    /* Then feed() gets the fragment's bytes, in whole frames but for the last piece. */
    void (*begin)(void *reader, const struct fragment *fragment, const struct fragment_sink *sink);
    void (*feed)(void *reader, const uint8_t *bytes, size_t size);
};
