/* Builds the index of a hash table, with open addressing and linear probing. */
#include "src/util/hashmap.h"

#include "src/util/clock.h"

enum { FIRST_CAPACITY = 4, SLOTS_PER_ENTRY = 4 };

void hashmap_index_all(struct hash_index *index, struct hash_entries entries)
{
    if (!index->slots)
        return;
    memset(index->slots, 0, sizeof *index->slots << index->slot_bits);
    for (size_t i = 0; i < entries.count; i++)
        hashmap_insert(index, entries, i);
}

void *hashmap_grow(struct hash_index *index, struct hash_entries entries)
{
    index->capacity = index->capacity ? 2 * index->capacity : FIRST_CAPACITY;
    index->slot_bits = (unsigned)__builtin_ctzll(index->capacity * SLOTS_PER_ENTRY);
    index->slots =
        xreallocarray(index->slots, index->capacity * SLOTS_PER_ENTRY, sizeof *index->slots);
    index->seed = hash64(clock_monotonic_ns()) ^ (uintptr_t)index->slots;
    entries.items = xreallocarray(entries.items, index->capacity, entries.item_size);
    hashmap_index_all(index, entries);
    return entries.items;
}
