/* The second pass over a recording: its trace, decoded chunk by chunk in bounded memory. */
#pragma once

#include "src/report/recording.h"

struct packet_visitor {
    void *context;

    /* Returns false to skip the chunk. Skip all of a stream's chunks or none. */
    bool (*chunk)(void *context, const struct chunk *chunk);

    /*
     * Returns false to end the walk. A packet that straddles two chunks is joined, and belongs to
     * the first.
     */
    bool (*packet)(void *context, const struct packet *packet);
};

/* Without a decoder, only the chunks are visited. */
void walk_packets(struct recording *recording, const struct packet_visitor *visitor);
