/* The translated code of one address space: where each block is, and what its places mean. */
#pragma once

#include "pmu/base/array.h"
#include "src/capture/soft/region.h"

/*
 * From `offset` to the next point, this is how to get the program's own state back from a thread
 * that has stopped there. So no thread ever has to be stepped to a safe place.
 */
struct point {
    uint64_t ip;
    uint32_t offset;
    uint16_t spilled; /* a bit for each register whose value is in the thread's area */
    uint8_t unlogged; /* an enum branch that has been taken but is not in the log yet */
    uint8_t ip_is;
};

enum {
    IP_FIXED,
    IP_ADVANCING, /* the code was copied as it is, so the ip moves with the offset */
    IP_IN_TARGET, /* of the thread's area */
};

enum site_kind {
    SITE_UNKNOWN, /* only jumped to, so far */
    SITE_TRANSLATED,
    SITE_SYSCALL, /* these two run in their own place */
    SITE_TRAP,
    SITE_VOLATILE,    /* code that can change, or that a decoder cannot read */
    SITE_NO_CODE,     /* going there will fault */
    SITE_UNSUPPORTED, /* the process cannot be followed past it */
};

/* An address at which control can arrive. */
struct site {
    uint64_t ip;
    uint32_t offset;
    uint32_t waiting;   /* the newest link that leads here but is not set yet, plus 1 */
    const char *reason; /* for an unsupported one */
    uint8_t kind;
    bool used;
    bool in_table;
};

/* The operand of a jump between blocks. While it is 0, the jump falls through to a trap. */
struct link {
    uint32_t offset;
    uint32_t earlier; /* the one before it that waits for the same site, plus 1 */
};

struct cache {
    struct region *region;
    uint32_t used;     /* bytes of code */
    uint32_t dispatch; /* the offset of the routine that ends every indirect branch */
    ARRAY_OF(struct point) points;
    ARRAY_OF(struct link) links;
    ARRAY_OF(uint16_t) table_slots; /* those that are in use */
    struct site *sites;             /* a hash table */
    size_t site_capacity;
    size_t site_count;
};

/* Adds it if it is new. The pointer lasts until the next site is added. */
struct site *cache_site(struct cache *cache, uint64_t ip);

/* Makes the site's code reachable, once it is complete. */
void cache_publish(struct cache *cache, uint64_t ip, uint32_t offset);

/* Sets the jump operand at `offset` to lead to `ip`, now or when that is published. */
void cache_link(struct cache *cache, uint32_t offset, uint64_t ip);

const struct point *cache_point_at(const struct cache *cache, uint32_t offset);

/* Drops every translation. A thread that is in one finishes its block and then traps. */
void cache_forget(struct cache *cache);
void cache_free(struct cache *cache);
