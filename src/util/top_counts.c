#include "src/util/top_counts.h"

#include "pmu/base/number.h"

#include <string.h>
#include <sys/param.h>

enum { FIRST_SLOT_BITS = 6, SLOTS_PER_RANK = 4, SURVIVOR_LIMIT = RANKING_LIMIT / 4 };

static uint32_t capacity(const struct ranking *ranking)
{
    return (1U << ranking->slot_bits) / SLOTS_PER_RANK;
}

static inline uint64_t hash_of(const struct ranking *ranking, uint64_t key, uint64_t tag)
{
    const uint64_t mixed = scramble(key ^ ranking->seed) + tag;

    return scramble(mixed ^ mixed >> 32);
}

static inline uint32_t *home_slot(const struct ranking *ranking, uint64_t key, uint64_t tag)
{
    return &ranking->slots[hash_of(ranking, key, tag) >> (64 - ranking->slot_bits)];
}

static inline uint32_t *next_slot(const struct ranking *ranking, uint32_t *slot)
{
    return slot == ranking->slots ? slot + bit(ranking->slot_bits) - 1 : slot - 1;
}

/* The key's slot, or the empty one that it would get. */
static inline uint32_t *find_slot(const struct ranking *ranking, uint64_t key, uint64_t tag)
{
    uint32_t *slot = home_slot(ranking, key, tag);

    while (*slot && (ranking->ranks[*slot].key != key || ranking->ranks[*slot].tag != tag))
        slot = next_slot(ranking, slot);
    return slot;
}

/* For a key that is known to be new, which spares the look at other ranks. */
static inline void index_rank(struct ranking *ranking, uint32_t index)
{
    uint32_t *slot = home_slot(ranking, ranking->ranks[index].key, ranking->ranks[index].tag);

    while (*slot)
        slot = next_slot(ranking, slot);
    *slot = index;
}

static unsigned score_bits(const struct ranking *ranking, const struct rank *rank)
{
    const uint64_t score = ranking->by_weight ? rank->weight : rank->count;

    return score ? 64 - (unsigned)__builtin_clzll(score) : 0;
}

/* Keeps the scores above a power of two, which takes no sorting. */
static void drop_weakest(struct ranking *ranking)
{
    uint32_t by_bits[64 + 1] = {0};
    unsigned dropped_bits = 64;
    uint32_t kept = 0;

    for (uint32_t i = 1; i <= ranking->used; i++)
        by_bits[score_bits(ranking, &ranking->ranks[i])]++;
    for (uint32_t above = 0; (above += by_bits[dropped_bits]) <= SURVIVOR_LIMIT;)
        dropped_bits--;
    for (uint32_t i = 1; i <= ranking->used; i++) {
        ranking->ranks[kept + 1] = ranking->ranks[i];
        kept += score_bits(ranking, &ranking->ranks[i]) > dropped_bits;
    }
    ranking->used = kept;
    ranking->estimated = true;
    ranking->shortfall += dropped_bits ? bits(UINT64_MAX, dropped_bits - 1, 0) : 0;
}

static void make_room(struct ranking *ranking)
{
    if (ranking->used == RANKING_LIMIT) {
        drop_weakest(ranking);
    } else {
        ranking->slot_bits = MAX(ranking->slot_bits + 1, FIRST_SLOT_BITS);
        ranking->ranks =
            xreallocarray(ranking->ranks, 1 + capacity(ranking), sizeof *ranking->ranks);
        ranking->slots = xreallocarray(ranking->slots, bit(ranking->slot_bits), sizeof(uint32_t));
    }

    /* The address differs from run to run, so a file cannot choose keys that collide. */
    ranking->seed = (uintptr_t)ranking->slots;
    memset(ranking->slots, 0, sizeof(uint32_t) << ranking->slot_bits);
    for (uint32_t i = 1; i <= ranking->used; i++)
        index_rank(ranking, i);
}

static inline void add(struct ranking *ranking, const struct hit *hit, uint64_t tag)
{
    uint32_t *slot = find_slot(ranking, hit->key, tag);

    ranking->total_count += hit->count;
    ranking->total_weight += hit->weight;
    if (*slot) {
        ranking->ranks[*slot].count += hit->count;
        ranking->ranks[*slot].weight += hit->weight;
        return;
    }
    if (ranking->used == capacity(ranking)) {
        make_room(ranking);
        slot = find_slot(ranking, hit->key, tag);
    }
    *slot = ++ranking->used;
    ranking->ranks[*slot] = (struct rank){hit->key, tag, hit->count, hit->weight};
}

void ranking_add(struct ranking *ranking, const struct hit *hits, size_t count, uint64_t tag)
{
    enum { AHEAD = 8 };

    if (!ranking->slots && count)
        make_room(ranking);

    /* A large table is not in the cache, so slots are fetched well ahead, and then their ranks. */
    for (size_t i = 0; i < count; i++) {
        if (count - i > 2 * AHEAD) {
            __builtin_prefetch(home_slot(ranking, hits[i + 2 * AHEAD].key, tag));
            __builtin_prefetch(&ranking->ranks[*home_slot(ranking, hits[i + AHEAD].key, tag)]);
        }
        if (hits[i].count)
            add(ranking, &hits[i], tag);
    }
}

static int by_count(const void *left_rank, const void *right_rank)
{
    const struct rank *left = left_rank;
    const struct rank *right = right_rank;
    int order = compare_u64(right->count, left->count);

    order = order ? order : compare_u64(left->key, right->key);
    return order ? order : compare_u64(left->tag, right->tag);
}

static int by_weight(const void *left, const void *right)
{
    const int order =
        compare_u64(((const struct rank *)right)->weight, ((const struct rank *)left)->weight);

    return order ? order : by_count(left, right);
}

rank_list ranking_top(const struct ranking *ranking, size_t count)
{
    int (*const compare)(const void *, const void *) = ranking->by_weight ? by_weight : by_count;
    bool is_full = false;
    rank_list top = {0};

    /* Once there have been enough, most fall short of the last of those and need no sorting. */
    for (uint32_t i = 1; i <= ranking->used; i++) {
        if (!is_full || compare(&ranking->ranks[i], &top.items[count - 1]) < 0)
            *array_push(&top) = ranking->ranks[i];
        if (top.count == 2 * count || i == ranking->used) {
            array_sort(&top, compare);
            top.count = MIN(top.count, count);
            is_full = true;
        }
    }
    return top;
}

void ranking_free(struct ranking *ranking)
{
    free(ranking->ranks);
    free(ranking->slots);
}
