/* The counts behind a summary: bytes, packets and loss for each CPU or thread. */
#pragma once

#include "src/report/recording.h"

struct tally_row {
    struct owner owner;
    uint64_t aux_bytes;
    uint64_t packets[PACKET_KIND_LIMIT]; /* by kind, without padding */
    uint64_t truncated;                  /* these three count AUX records with that flag */
    uint64_t partial;
    uint64_t collisions;
};

struct tally {
    struct tally_row total;
    ARRAY_OF(struct tally_row) rows; /* CPUs, then threads, each in rising order */
};

/* Without `decode` the packets stay uncounted, and no trace is read. */
struct tally tally_recording(struct recording *recording, bool decode);
void tally_free(struct tally *tally);

uint64_t tally_packet_count(const struct tally_row *row);
