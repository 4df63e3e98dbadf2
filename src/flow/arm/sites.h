/* The places in Arm code that a trace has reached. OpenCSD decodes the instructions themselves. */
#pragma once

#include "src/flow/stream.h"

struct arm_site {
    struct code_site site;
    uint64_t room; /* the bytes from here to the end of the function; 0 outside any function */
    bool has_code;
    enum gap_cause cause; /* why there is no code */
};

struct site_cache *site_cache_create(const struct flow_source *source);
void site_cache_free(struct site_cache *cache);

/* The site of this address in the stream's process, at its time. It lasts as long as the cache. */
const struct arm_site *site_cache_get(struct site_cache *cache, struct flow_stream *stream,
                                      uint64_t address);

/* Copies up to `size` bytes of the code at this address, and returns their number. */
uint32_t arm_read_code(struct flow_stream *stream, uint64_t address, uint8_t *bytes, uint32_t size);
