/*
 * The ranges of an Intel PT address filter. Erratum SKL014 lets a CPU omit the target of a direct
 * branch that leaves the ranges, so only the ranges tell at which branch the trace stopped.
 */
#pragma once

#include "src/decode/decoder.h"
#include "src/flow/event.h"

struct pt_filter_range {
    uint64_t start, size; /* file offsets; for the kernel, addresses */
    char *path;           /* NULL for the kernel */
};

typedef ARRAY_OF(struct pt_filter_range) pt_filter;

/* From the filter string in AUXTRACE_INFO. The result is empty if there is none. */
pt_filter pt_filter_read(const struct trace_info *info);
void pt_filter_free(pt_filter *filter);

bool pt_filter_covers(const pt_filter *filter, const struct binary *binary, uint64_t offset);
