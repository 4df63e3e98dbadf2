#pragma once

#include "pmu/base/cpuset.h"
#include "src/util/outbuf.h"
#include "src/trace/recording.h"

struct dump_options {
    const struct cpuset *cpus; /* NULL for all */
    uint64_t limit;            /* of packets, not counting padding */
    bool json;
    bool with_info; /* start with the words of the AUXTRACE_INFO record */
};

/* Lists the packets in file order. It stops early if the output fails. */
void dump_recording(struct recording *recording, const struct dump_options *options,
                    struct out *out);
