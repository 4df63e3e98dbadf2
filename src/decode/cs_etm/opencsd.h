/*
 * Lists CoreSight packets with OpenCSD. This is all of auxcap that knows the library. Threads can
 * each use listers of their own.
 */
#pragma once

#include "src/decode/cs_etm/trace_ids.h"

struct listed_packet {
    const struct source *source;
    uint8_t kind;
    uint8_t trace_id;
    uint32_t index;   /* the low bits of its position in the stream */
    const char *text; /* OpenCSD's, which starts with its name; NULL unless asked for */
};

struct lister_options {
    bool with_lines;
    bool skips_unsynced; /* else OpenCSD makes packets of them */
};

struct lister_output {
    void *context;
    uint8_t (*kind_of)(void *context, const char *name, size_t length); /* asked once for each */
    void (*packet)(void *context, struct listed_packet *packet);
    void (*skip)(void *context, size_t size);
};

struct lister;

/* Why OpenCSD cannot be used, or NULL. Call this first: the library is loaded only when needed. */
const char *lister_load(void);

/* For frames, with a decoder for each ID in `map`; if that is NULL, for one source's raw trace. */
struct lister *lister_create(const struct id_map *map, const struct source *raw_source,
                             struct lister_options options, struct lister_output output);
void lister_destroy(struct lister *lister);

/* Forgets all that came before. */
void lister_reset(struct lister *lister);

/* Returns how many of the bytes it could use. */
size_t lister_feed(struct lister *lister, uint32_t index, const uint8_t *bytes, size_t size);
