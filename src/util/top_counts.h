/*
 * Counts by key, in bounded memory. It is exact up to RANKING_LIMIT keys. Beyond that the weakest
 * are dropped from time to time, so a score can be too low by up to `shortfall`. The result depends
 * only on what was added, and in which order.
 */
#pragma once

#include "src/decode/stats.h"

enum { RANKING_LIMIT = 65536 };

struct rank {
    uint64_t key;
    uint64_t tag; /* the rest of the key */
    uint64_t count;
    uint64_t weight;
};

typedef ARRAY_OF(struct rank) rank_list;

/* A zeroed one is empty. */
struct ranking {
    bool by_weight; /* the score is the weight, not the count */
    bool estimated;
    uint64_t shortfall;
    uint64_t total_count; /* these two are always exact */
    uint64_t total_weight;

    struct rank *ranks; /* from 1 to `used` */
    uint32_t used;
    uint32_t *slots; /* an index in `ranks`, or 0 */
    unsigned slot_bits;
    uint64_t seed;
};

/* Leaves out those whose count is 0. */
void ranking_add(struct ranking *ranking, const struct hit *hits, size_t count, uint64_t tag);

/* The strongest `count` or fewer, in order. The caller frees the items. */
rank_list ranking_top(const struct ranking *ranking, size_t count);
void ranking_free(struct ranking *ranking);
