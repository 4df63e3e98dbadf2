/* Lists a recording's packets, in the format of `perf report -D` or as JSON. */
#pragma once

#include "pmu/base/cpuset.h"
#include "src/trace/excerpt.h"
#include "src/util/outbuf.h"

struct dump_options {
    const struct cpuset *cpus; /* NULL selects all CPUs */
    uint64_t limit;            /* the most packets to print, not counting padding */
    word_list tids;            /* empty selects all threads */
    uint64_t until;            /* only the packets up to this time; 0 for no end */
    uint64_t last;             /* only the last packets of those selected; 0 for all */
    uint32_t snapshot;         /* with `last`: only this snapshot, or ALL_SNAPSHOTS */
    uint64_t search_limit;     /* with `last`: the bytes to search in each stream; 0 for no limit */
    const char *title;         /* a line to print before the first packet, in place of headings */
    bool json;
    bool with_info; /* start with the words of the AUXTRACE_INFO record */
};

/*
 * Lists the packets in file order, and stops early if writing the output fails. Returns false if
 * `tids` selects no packet.
 */
bool dump_recording(struct recording *recording, const struct dump_options *options,
                    struct outbuf *out);
