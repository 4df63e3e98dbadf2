/* Decodes one piece of trace, in bounded memory. */
#pragma once

#include "src/trace/packets/segments.h"

/* Where the packets go. */
struct packet_sink {
    /* NULL if no text is wanted. Gets the line that perf puts above a run of packets. */
    void (*heading)(void *context, const char *line, size_t length);

    /* Optional. May take packets in bulk, as a decoder's scan() or list() does. */
    size_t (*bulk)(void *context, void *state, const struct stretch *stretch);

    /*
     * Returns false if it wants no more. `cpu` made the packet, whatever buffer carried it; it is
     * -1 if that is unknown. A packet that straddles two chunks is joined, and belongs to the
     * first.
     */
    bool (*packet)(void *context, const struct packet *packet, int32_t cpu);
};

/* Where the decoding of a stream stands. */
struct progress {
    void *state;
    uint64_t position; /* in its chunk */
    uint64_t borrowed; /* bytes of its next chunk which an earlier packet has used */
};

/* A thread's means of decoding. */
struct decoding {
    struct recording *recording;
    const struct decoder *decoder;
    const struct packet_sink *sink;
    void *context;

    struct piece piece;
    struct progress progress; /* from before the piece, then from after it */
    const char *fault;        /* why the decoder gave up on a stream */
    bool ended;               /* by the sink, or by a failed read */

    struct window window;
    void *reader; /* of fragments */
};

/* Sets the progress to what it is at a fresh start of the piece. */
void decoding_restart(struct decoding *decoding);
void decoding_run(struct decoding *decoding);
void decoding_free(struct decoding *decoding);
