/* The counts behind a summary: bytes, packets and loss for each CPU or thread. */
#pragma once

#include "src/report/recording.h"

struct tally_row {
    struct owner owner;
    uint64_t aux_bytes;                  /* that its buffer carried */
    uint64_t packets[PACKET_KIND_LIMIT]; /* that it made, by kind, without padding */
    uint64_t truncated;                  /* these three count AUX records with that flag */
    uint64_t partial;
    uint64_t collisions;
};

/* The sum of one event's readings in one stream, for each CPU that the stream covers. */
struct counter_total {
    uint32_t event;
    word_list by_cpu;
};

typedef ARRAY_OF(struct counter_total) counter_total_list;

struct tally {
    struct tally_row total;
    ARRAY_OF(struct tally_row) rows;       /* CPUs, then threads, each in rising order */
    ARRAY_OF(counter_total_list) counters; /* by stream; empty unless the format has readings */
};

/* Without `decode` the packets stay uncounted, and no trace is read. */
struct tally tally_recording(struct recording *recording, bool decode);
void tally_free(struct tally *tally);

uint64_t tally_packet_count(const struct tally_row *row);
