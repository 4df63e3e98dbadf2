/* The counts behind a summary: bytes, packets, time and loss for each CPU or thread, and in all. */
#pragma once

#include "src/report/summary/counters.h"
#include "src/trace/recording.h"

struct time_span {
    bool known;
    uint64_t first, last;
};

struct tally_row {
    struct owner owner;
    uint64_t aux_bytes;     /* that its buffer carried */
    uint64_t skipped_bytes; /* before the first sync point of a snapshot or sample */
    word_list packets;      /* that it made, by kind, without padding; shorter if the rest is 0 */
    uint64_t truncated;     /* these three count AUX records with that flag */
    uint64_t partial;
    uint64_t collisions;
    struct time_span span; /* in the tally's unit */

    struct last_targets last;
    int32_t last_pid;

    /* While it is being counted. */
    struct time_span record_span;
    uint64_t ticks;
    struct bin untimed; /* what came before the first timestamp */
};

enum time_unit {
    IN_NANOSECONDS,
    IN_TICKS, /* of a clock that the file does not describe */
    IN_BYTES, /* nothing has a time */
};

struct tally {
    bool decoded;
    struct tally_row total;
    ARRAY_OF(struct tally_row) rows; /* CPUs, then threads, each in rising order */
    struct owner last_owner;         /* of the targets that came last */
    struct ranking topics[TOPIC_LIMIT];
    ARRAY_OF(struct counters) counters; /* by stream; empty unless the format has readings */
    struct timeline timeline;           /* of bytes */
    enum time_unit unit;
};

/* Without `decode` the packets stay uncounted, and no trace is read. */
struct tally tally_recording(struct recording *recording, bool decode);
void tally_free(struct tally *tally);

/* NULL if there is none. */
struct tally_row *tally_find_row(const struct tally *tally, struct owner owner);

uint64_t row_packets(const struct tally_row *row, size_t kind);
uint64_t row_packet_count(const struct tally_row *row);

/* Which kinds of the recording's packets have a role. */
struct kind_set {
    bool has[PACKET_KIND_LIMIT];
};

struct kind_set kinds_in_role(const struct recording *recording, const char *role);
uint64_t row_packets_in(const struct tally_row *row, const struct kind_set *kinds);
