/* What a quick look needs of a SAMPLE record. */
#pragma once

#include "src/perfdata/metadata.h"

struct sample {
    const struct file_event *event;
    struct trailer whose;
    uint64_t ip;         /* 0 if the event does not record it */
    struct cursor trace; /* that of PERF_SAMPLE_AUX; else empty */
};

/* False if the record is shorter than its event says, or the file has no event. */
bool sample_read(struct metadata *metadata, struct cursor body, struct sample *sample);
