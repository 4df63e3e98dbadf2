/*
 * Decodes CoreSight trace with OpenCSD. No other part of auxcap uses the library directly. Each
 * thread needs decoders of its own.
 */
#pragma once

#include "src/decode/cs_etm/element.h"
#include "src/decode/cs_etm/trace_ids.h"

struct opencsd_packet {
    const struct etm_source *source;
    uint8_t kind;
    uint8_t trace_id;
    uint32_t index; /* the low 32 bits of the packet's position in the stream */
    /* OpenCSD's text, which starts with the packet's name; NULL without with_lines. */
    const char *text;
};

struct opencsd_options {
    bool with_lines;
    /* Report the bytes before the first sync point to skip(), not as packets. */
    bool skips_unsynced;
};

struct opencsd_output {
    void *context;
    /* Called once for each packet type. */
    uint8_t (*kind_of)(void *context, const char *name, size_t length);
    void (*packet)(void *context, struct opencsd_packet *packet);
    void (*skip)(void *context, size_t size);
};

struct opencsd_decoder;

/* Loads the library. Call this function first. Returns why OpenCSD cannot be used, or NULL. */
const char *opencsd_load(void);

/*
 * Decodes formatted frames with the IDs in `map`, or the raw trace of `raw_source` if `map` is
 * NULL.
 */
struct opencsd_decoder *opencsd_create(const struct trace_id_map *map,
                                       const struct etm_source *raw_source,
                                       struct opencsd_options options,
                                       struct opencsd_output output);
void opencsd_destroy(struct opencsd_decoder *decoder);

/* Resets the decoder, which then waits for a sync point. */
void opencsd_reset(struct opencsd_decoder *decoder);

/* Returns the number of bytes that OpenCSD consumed, which is less than `size` after an error. */
size_t opencsd_feed(struct opencsd_decoder *decoder, uint32_t index, const uint8_t *bytes,
                    size_t size);

/* Follows one source's raw trace through the code. `output.read_code` may be NULL. */
struct opencsd_follower *opencsd_follower_create(const struct etm_source *source,
                                                 struct etm_element_output output);

/* Accepts NULL. */
void opencsd_follower_destroy(struct opencsd_follower *follower);

/* After an error it gives ETM_BAD_PACKET, and waits for a sync point. */
void opencsd_follower_feed(struct opencsd_follower *follower, const uint8_t *bytes, uint32_t size);

/* Gives the elements that OpenCSD has held back, and then waits for a sync point. */
void opencsd_follower_finish(struct opencsd_follower *follower);
