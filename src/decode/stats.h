/*
 * What a summary learns from a stretch of trace, in terms that fit every format. A decoder names
 * its topics, such as branch targets or latencies, and notes hits on them. Stretches are gleaned
 * on their own and added up later, so they can be worked on side by side.
 */
#pragma once

#include "pmu/base/number.h"
#include "src/decode/decoder.h"

enum {
    TOPIC_LIMIT = 6,
    LAST_TARGET_LIMIT = 8,
    LABEL_LIMIT = 64,
    RECENT_BITS = 13,
};

enum topic_style {
    TOPIC_SHARES,  /* how the hits divide among labelled keys */
    TOPIC_RATES,   /* of a labelled key's hits, how many had weight 1 */
    TOPIC_LATENCY, /* keys are cycles */
    TOPIC_CODE,    /* keys are addresses of instructions */
    TOPIC_DATA,    /* keys are other addresses */
};

struct topic {
    const char *key; /* in JSON */
    const char *title;
    enum topic_style style;
    bool by_cycles; /* weights are cycles, and decide the order */

    /* For labelled keys. Returns the end of what it wrote. */
    char *(*write_label)(char *out, uint64_t key, const struct trace_facts *facts);
};

struct hit {
    uint64_t key;
    uint64_t count;
    uint64_t weight;
};

/* A key can be in the list several times: only a recent entry is found again, which is quick. */
struct hits {
    struct hit *items;
    uint32_t count;
    uint32_t capacity;
    uint32_t *recent; /* by the hash of a key, an index that may be stale */
};

/* A timestamp, and how far the stretch had got. */
struct time_mark {
    uint64_t ticks;
    uint64_t position; /* in the stream */
    uint64_t losses;
    uint64_t beats;
};

struct target {
    uint64_t address;
    uint8_t kind; /* of the packet */
};

/* The newest of `count` is at (count - 1) % LAST_TARGET_LIMIT. */
struct last_targets {
    struct target items[LAST_TARGET_LIMIT];
    uint64_t count;
};

#define COUNTER_CYCLES UINT32_MAX

struct counter_reading {
    uint32_t event; /* or COUNTER_CYCLES */
    uint16_t cpu;
    uint16_t cpu_count;
    uint64_t sample;
    uint64_t value;
};

struct gleanings {
    uint64_t packets[PACKET_KIND_LIMIT]; /* by kind; for PACKET_BAD, bytes */
    uint64_t overflows;
    struct hits topics[TOPIC_LIMIT];
    struct last_targets last;
    ARRAY_OF(struct counter_reading) readings;

    ARRAY_OF(struct time_mark) marks; /* the first timestamp, then one every `mark_stride` bytes */
    uint64_t mark_stride;
    uint64_t next_mark;
    uint64_t last_ticks;
    uint64_t last_beats; /* that came before those */
};

/* Empties them, or prepares zeroed ones for use. */
void gleanings_clear(struct gleanings *gleanings, const struct topic *topics, uint64_t mark_stride);
void gleanings_free(struct gleanings *gleanings);

/* The rare half of note_time(). */
void add_time_mark(struct gleanings *gleanings, uint64_t position);

/* Makes room for more. */
void hits_grow(struct hits *hits);

static inline uint32_t *recent_index(const struct hits *hits, uint64_t key)
{
    return &hits->recent[slot_of(key, RECENT_BITS)];
}

static inline void note_hits(struct hits *hits, uint64_t key, uint64_t count, uint64_t weight)
{
    uint32_t *index = recent_index(hits, key);

    if (*index < hits->count && hits->items[*index].key == key) {
        hits->items[*index].count += count;
        hits->items[*index].weight += weight;
        return;
    }
    if (hits->count == hits->capacity)
        hits_grow(hits);
    *index = hits->count;
    hits->items[hits->count++] = (struct hit){key, count, weight};
}

/* The same without a branch, which is quicker only where a key is as likely to be new as not. */
static inline void note_scattered_hits(struct hits *hits, uint64_t key, uint64_t count,
                                       uint64_t weight)
{
    if (hits->count == hits->capacity)
        hits_grow(hits);

    uint32_t *recent = recent_index(hits, key);
    struct hit *items = hits->items;
    const uint32_t spare = hits->count;
    items[spare] = (struct hit){.key = key};

    const uint32_t guess = *recent < spare ? *recent : spare;
    const uint32_t index = spare - (spare - guess) * (items[guess].key == key);
    *recent = index;
    hits->count = spare + (index == spare);
    items[index].count += count;
    items[index].weight += weight;
}

static inline void note_time(struct gleanings *gleanings, uint64_t ticks, uint64_t position,
                             uint64_t beats)
{
    gleanings->last_ticks = ticks;
    gleanings->last_beats = beats;
    if (position >= gleanings->next_mark)
        add_time_mark(gleanings, position);
}

static inline void note_last_target(struct last_targets *last, uint64_t address, uint8_t kind)
{
    last->items[last->count++ % LAST_TARGET_LIMIT] = (struct target){address, kind};
}

/* How many are kept, and which of them that is, counting from the oldest. */
size_t last_target_count(const struct last_targets *last);
struct target last_target_at(const struct last_targets *last, size_t index);

/* Bad bytes and overflows. */
static inline uint64_t losses_gleaned(const struct gleanings *gleanings)
{
    return gleanings->packets[PACKET_BAD] + gleanings->overflows;
}
