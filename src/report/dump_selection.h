/*
 * Finds the packets that --tid and --last select, which takes a decode pass of its own. Packets are
 * numbered in the order in which one thread decodes them.
 */
#pragma once

#include "src/report/dump.h"

struct packet_run {
    uint64_t first, end;
    uint64_t count; /* of the packets that are not padding */
    uint64_t skip;  /* how many of those, at the start, are not selected after all */
    uint64_t time;  /* at which a thread's run ended, or 0 */
    uint32_t stream;
};

struct dump_selection {
    ARRAY_OF(struct packet_run) runs; /* by `first` */
    size_t next_run;
    uint64_t next_packet;
    bool has_excerpt;
    struct excerpt excerpt;
};

bool dump_selection_is_needed(const struct recording *recording,
                              const struct dump_options *options);

/* Whether a chunk can hold a selected packet. Both passes must skip all other chunks. */
bool dump_selection_wants(const struct recording *recording, const struct dump_options *options,
                          const struct chunk *chunk);

/* The recording may be an excerpt until dump_selection_end(). */
void dump_selection_begin(struct dump_selection *selection, struct recording *recording,
                          const struct decoder *decoder, const struct dump_options *options);
void dump_selection_end(struct dump_selection *selection, struct recording *recording);

/* Call this for each packet of the second pass. Returns whether the packet is selected. */
bool dump_selection_take(struct dump_selection *selection, const struct packet *packet);

enum { DUMP_SEGMENT_SIZE = 32 * 1024 };
