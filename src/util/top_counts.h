/*
 * Counts by key, in bounded memory. The counts are exact up to TOP_COUNTS_LIMIT keys. Beyond that,
 * the keys with the lowest scores are dropped from time to time, so a score can be too low by up to
 * `error_bound`. The result depends only on what was added, and in which order.
 */
#pragma once

#include "src/util/hashmap.h"

enum { TOP_COUNTS_LIMIT = 65536 };

struct key_count {
    uint64_t key;
    uint64_t count;
    uint64_t weight;
};

struct top_entry {
    uint64_t key;
    uint64_t tag; /* the rest of the key */
    uint64_t count;
    uint64_t weight;
};

typedef ARRAY_OF(struct top_entry) top_entry_list;

/* The hash table's view of an entry, in which `key` and `tag` together are the key. */
union top_item {
    struct top_key {
        uint64_t key, tag;
    } key;
    struct top_entry entry;
};

/* A zeroed struct is empty. */
struct top_counts {
    bool by_weight; /* the score is the weight, not the count */
    bool estimated;
    uint64_t error_bound;
    uint64_t total_count; /* the totals are always exact */
    uint64_t total_weight;

    HASHMAP_OF(union top_item) table;
};

/* Skips the additions whose count is 0. */
void top_counts_add(struct top_counts *counts, const struct key_count *additions, size_t count,
                    uint64_t tag);

/* Up to `count` entries, highest score first. The caller frees the items. */
top_entry_list top_counts_largest(const struct top_counts *counts, size_t count);
void top_counts_free(struct top_counts *counts);
