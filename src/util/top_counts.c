/* Counts keys in a hash table, and drops the lowest scores whenever the table is full. */
#include "src/util/top_counts.h"

#include <sys/param.h>

enum { SURVIVOR_LIMIT = TOP_COUNTS_LIMIT / 4 };

static unsigned score_bits(const struct top_counts *counts, const struct top_entry *entry)
{
    const uint64_t score = counts->by_weight ? entry->weight : entry->count;

    return score ? 64 - (unsigned)__builtin_clzll(score) : 0;
}

/* Keeps only the scores above some power of two, which needs no sorting. */
static void drop_lowest_scores(struct top_counts *counts)
{
    uint32_t by_bits[64 + 1] = {0};
    unsigned dropped_bits = 64;
    uint32_t kept = 0;

    array_each (item, &counts->table)
        by_bits[score_bits(counts, &item->entry)]++;
    for (uint32_t above = 0; (above += by_bits[dropped_bits]) <= SURVIVOR_LIMIT;)
        dropped_bits--;
    array_each (item, &counts->table) {
        counts->table.items[kept] = *item;
        kept += score_bits(counts, &item->entry) > dropped_bits;
    }
    counts->table.count = kept;
    hashmap_reindex(&counts->table);
    counts->estimated = true;
    counts->error_bound += dropped_bits ? bits(UINT64_MAX, dropped_bits - 1, 0) : 0;
}

static inline void add(struct top_counts *counts, const struct key_count *addition, uint64_t tag)
{
    const struct top_key key = {addition->key, tag};
    union top_item *item = hashmap_find(&counts->table, &key);

    if (!item) {
        if (counts->table.count == TOP_COUNTS_LIMIT)
            drop_lowest_scores(counts);
        item = hashmap_add(&counts->table, &key);
    }
    item->entry.count += addition->count;
    item->entry.weight += addition->weight;
    counts->total_count += addition->count;
    counts->total_weight += addition->weight;
}

static inline const uint32_t *home_slot(const struct top_counts *counts, uint64_t key, uint64_t tag)
{
    const struct hash_index *index = &counts->table.index;

    return &index->slots[hashmap_home_slot(index, &(struct top_key){key, tag},
                                           sizeof(struct top_key))];
}

void top_counts_add(struct top_counts *counts, const struct key_count *additions, size_t count,
                    uint64_t tag)
{
    enum { AHEAD = 8, CACHED_ENTRIES = 1024 };

    /* A large table misses the CPU's cache, so slots are prefetched first, and then entries. */
    for (size_t i = 0; i < count; i++) {
        if (count - i > 2 * AHEAD && counts->table.count > CACHED_ENTRIES) {
            const uint32_t position = *home_slot(counts, additions[i + AHEAD].key, tag);

            __builtin_prefetch(home_slot(counts, additions[i + 2 * AHEAD].key, tag));
            __builtin_prefetch(&counts->table.items[position - (position != 0)]);
        }
        if (additions[i].count)
            add(counts, &additions[i], tag);
    }
}

static int by_count(const void *left_entry, const void *right_entry)
{
    const struct top_entry *left = left_entry;
    const struct top_entry *right = right_entry;
    int order = compare_u64(right->count, left->count);

    order = order ? order : compare_u64(left->key, right->key);
    return order ? order : compare_u64(left->tag, right->tag);
}

static int by_weight(const void *left, const void *right)
{
    const int order = compare_u64(((const struct top_entry *)right)->weight,
                                  ((const struct top_entry *)left)->weight);

    return order ? order : by_count(left, right);
}

top_entry_list top_counts_largest(const struct top_counts *counts, size_t count)
{
    int (*const compare)(const void *, const void *) = counts->by_weight ? by_weight : by_count;
    bool is_full = false;
    top_entry_list top = {0};

    /* Once `top` is full, most entries sort after its last entry and can be skipped. */
    for (size_t i = 0; i < counts->table.count; i++) {
        const struct top_entry *entry = &counts->table.items[i].entry;

        if (!is_full || compare(entry, &top.items[count - 1]) < 0)
            *array_push(&top) = *entry;
        if (top.count == 2 * count || i + 1 == counts->table.count) {
            array_sort(&top, compare);
            top.count = MIN(top.count, count);
            is_full = true;
        }
    }
    return top;
}

void top_counts_free(struct top_counts *counts)
{
    hashmap_free(&counts->table);
}
