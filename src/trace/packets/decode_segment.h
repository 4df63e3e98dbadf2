/* Decodes one segment of trace in bounded memory. decode_segment() serves every format. */
#pragma once

#include "src/trace/packets/segments.h"

/* Receives the decoded packets. */
struct packet_sink {
    /*
     * Receives the line that perf prints above the packets of a chunk. NULL if no text is wanted.
     */
    void (*heading)(void *context, const char *line, size_t length);

    /* Optional. Consumes many packets at once, as a decoder's scan() or list() does. */
    size_t (*fast_path)(void *context, void *state, const struct byte_range *range);

    /*
     * Returns false to stop decoding. `cpu` is the CPU that produced the packet, whichever buffer
     * carried the packet, or -1 if unknown. A packet that is split between two chunks belongs to
     * the first chunk.
     */
    bool (*packet)(void *context, const struct packet *packet, int32_t cpu);
};

/* The decoder's state and position in a stream. */
struct stream_cursor {
    void *state;
    uint64_t position; /* in the current chunk */
    uint64_t borrowed; /* the bytes of the next chunk that a split packet has consumed */
};

/* Everything that one thread needs to decode a segment. */
struct segment_decoder {
    struct recording *recording;
    const struct decoder *decoder;
    const struct packet_sink *sink;
    void *context;

    struct segment segment;
    /* At the start of the segment; decode_segment() moves it to the end. */
    struct stream_cursor cursor;
    const char *error; /* why the stream could not be decoded, or NULL */
    bool stopped;      /* the sink wants no more packets, or a read failed */

    uint8_t *bytes; /* a read buffer of INPUT_WINDOW bytes */
    void *reader;   /* from fragment_decoder.open_reader() */
};

/* Resets the decoder's state, and puts the cursor at the start of the segment. */
void segment_decoder_reset(struct segment_decoder *worker);
void decode_segment(struct segment_decoder *worker);
void segment_decoder_free(struct segment_decoder *worker);
