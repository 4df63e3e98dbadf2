#include "src/report/ranking.h"

#include "pmu/base/number.h"

#include <string.h>
#include <sys/param.h>

enum { FIRST_SLOT_BITS = 6, SLOTS_PER_RANK = 4, SURVIVOR_LIMIT = RANKING_LIMIT / 4 };

static uint32_t capacity(const struct ranking *ranking)
{
    return (1U << ranking->slot_bits) / SLOTS_PER_RANK;
}

static inline uint32_t *find_slot(const struct ranking *ranking, const struct rank *wanted)
{
    const uint64_t golden = UINT64_C(0x9e3779b97f4a7c15);
    const uint64_t mixed = (wanted->key ^ ranking->seed) * golden + wanted->tag;
    const uint64_t last = bit(ranking->slot_bits) - 1;

    for (uint64_t at = (mixed ^ mixed >> 32) * golden >> (64 - ranking->slot_bits);; at++) {
        uint32_t *slot = &ranking->slots[at & last];

        if (!*slot || (ranking->ranks[*slot - 1].key == wanted->key &&
                       ranking->ranks[*slot - 1].tag == wanted->tag))
            return slot;
    }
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

    for (uint32_t i = 0; i < ranking->used; i++)
        by_bits[score_bits(ranking, &ranking->ranks[i])]++;
    for (uint32_t above = 0; (above += by_bits[dropped_bits]) <= SURVIVOR_LIMIT;)
        dropped_bits--;
    for (uint32_t i = 0; i < ranking->used; i++) {
        ranking->ranks[kept] = ranking->ranks[i];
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
        ranking->ranks = xreallocarray(ranking->ranks, capacity(ranking), sizeof *ranking->ranks);
        ranking->slots = xreallocarray(ranking->slots, bit(ranking->slot_bits), sizeof(uint32_t));
    }

    /* The address differs from run to run, so a file cannot choose keys that collide. */
    ranking->seed = (uintptr_t)ranking->slots;
    memset(ranking->slots, 0, sizeof(uint32_t) << ranking->slot_bits);
    for (uint32_t i = 0; i < ranking->used; i++)
        *find_slot(ranking, &ranking->ranks[i]) = i + 1;
}

void ranking_add(struct ranking *ranking, const struct rank *rank)
{
    uint32_t *slot = ranking->slots ? find_slot(ranking, rank) : NULL;

    ranking->total_count += rank->count;
    ranking->total_weight += rank->weight;
    if (slot && *slot) {
        ranking->ranks[*slot - 1].count += rank->count;
        ranking->ranks[*slot - 1].weight += rank->weight;
        return;
    }
    if (!slot || ranking->used == capacity(ranking)) {
        make_room(ranking);
        slot = find_slot(ranking, rank);
    }
    ranking->ranks[ranking->used++] = *rank;
    *slot = ranking->used;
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
    for (uint32_t i = 0; i < ranking->used; i++) {
        if (!is_full || compare(&ranking->ranks[i], &top.items[count - 1]) < 0)
            *array_push(&top) = ranking->ranks[i];
        if (top.count == 2 * count || i + 1 == ranking->used) {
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
