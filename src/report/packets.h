/* The second pass over a recording: its trace, decoded chunk by chunk in bounded memory. */
#pragma once

#include "src/report/recording.h"

struct packet_visitor {
    void *context;

    /* Returns false to skip the chunk. Skip all of a stream's chunks or none. */
    bool (*chunk)(void *context, const struct chunk *chunk);

    /* NULL if no text is wanted. Gets the line that perf puts above a run of packets. */
    void (*heading)(void *context, const char *line, size_t length);

    /*
     * Returns false to end the walk. `cpu` made the packet, whatever buffer carried it; it is -1 if
     * that is unknown. A packet that straddles two chunks is joined, and belongs to the first.
     */
    bool (*packet)(void *context, const struct packet *packet, int32_t cpu);
};

/* With `decoder` NULL, only the chunks are visited. */
void walk_packets(struct recording *recording, const struct decoder *decoder,
                  const struct packet_visitor *visitor);
