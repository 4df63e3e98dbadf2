/*
 * A hash table. Its entries are structs whose first member is `key`. Keys are compared as bytes, so
 * a key has no padding, and its size is a multiple of 4. The entries are an array in the order in
 * which they were added, so array_each() visits them. Only hashmap_add() may append to the
 * array. A zeroed table is empty.
 */
#pragma once

#include "pmu/base/array.h"
#include "pmu/base/number.h"

#include <string.h>

struct hash_index {
    uint32_t *slots; /* an entry's index plus 1, or 0 for a free slot */
    unsigned slot_bits;
    size_t capacity; /* how many entries the array has room for */
    uint64_t seed;   /* random, so that a file cannot choose keys that collide */
};

#define HASHMAP_OF(type)         \
    struct {                     \
        __typeof__(type) *items; \
        size_t count;            \
        struct hash_index index; \
    }

/* The entry with the key that `key_pointer` points to, or NULL. */
#define hashmap_find(map, key_pointer)                                                            \
    ({                                                                                            \
        _Static_assert(sizeof *(key_pointer) == sizeof(map)->items->key, "wrong type of key");    \
        _Static_assert(offsetof(__typeof__(*(map)->items), key) == 0, "the key must come first"); \
        (__typeof__((map)->items))hashmap_find_entry(&(map)->index, HASHMAP_ENTRIES(map),         \
                                                     key_pointer);                                \
    })

/*
 * Adds a zeroed entry for a key that is not in the table. An addition moves the entries, so it
 * invalidates every pointer to an entry, and `key_pointer` must not point into the table.
 */
#define hashmap_add(map, key_pointer)                                         \
    ({                                                                        \
        if ((map)->count == (map)->index.capacity)                            \
            (map)->items = hashmap_grow(&(map)->index, HASHMAP_ENTRIES(map)); \
        memset(&(map)->items[(map)->count], 0, sizeof *(map)->items);         \
        (map)->items[(map)->count].key = *(key_pointer);                      \
        hashmap_insert(&(map)->index, HASHMAP_ENTRIES(map), (map)->count);    \
        &(map)->items[(map)->count++];                                        \
    })

/* The entry with this key, which is added if it is new. The arguments are evaluated twice. */
#define hashmap_get(map, key_pointer) \
    (hashmap_find(map, key_pointer) ?: hashmap_add(map, key_pointer))

/* Call this after entries of the array have been removed or reordered. */
#define hashmap_reindex(map) hashmap_index_all(&(map)->index, HASHMAP_ENTRIES(map))

/* The table is empty afterwards. */
#define hashmap_free(map) \
    (free((map)->items), free((map)->index.slots), (void)memset(map, 0, sizeof *(map)))

/* The macros above use the rest. A caller that prefetches also uses hashmap_home_slot(). */

struct hash_entries {
    void *items;
    size_t count;
    size_t item_size;
    size_t key_size;
};

#define HASHMAP_ENTRIES(map)                                                 \
    ((struct hash_entries){(map)->items, (map)->count, sizeof *(map)->items, \
                           sizeof(map)->items->key})

/* Doubles the capacity, and returns the new array of entries. */
__attribute__((returns_nonnull)) void *hashmap_grow(struct hash_index *index,
                                                    struct hash_entries entries);
void hashmap_index_all(struct hash_index *index, struct hash_entries entries);

static inline size_t hashmap_home_slot(const struct hash_index *index, const void *key, size_t size)
{
    uint64_t hash = index->seed;

    for (size_t done = 0; done < size; done += sizeof(uint64_t)) {
        uint64_t word = 0;

        memcpy(&word, (const char *)key + done,
               size - done < sizeof word ? size - done : sizeof word);
        hash = hash64(hash ^ word);
        hash ^= hash >> 32;
    }
    return hash_bucket(hash, index->slot_bits);
}

static inline void *hashmap_find_entry(const struct hash_index *index, struct hash_entries entries,
                                       const void *key)
{
    if (!index->slots)
        return NULL;

    const size_t mask = ((size_t)1 << index->slot_bits) - 1;
    for (size_t slot = hashmap_home_slot(index, key, entries.key_size); index->slots[slot];
         slot = (slot + 1) & mask) {
        char *entry = (char *)entries.items + (index->slots[slot] - 1) * entries.item_size;

        if (memcmp(entry, key, entries.key_size) == 0)
            return entry;
    }
    return NULL;
}

static inline void hashmap_insert(struct hash_index *index, struct hash_entries entries,
                                  size_t position)
{
    const size_t mask = ((size_t)1 << index->slot_bits) - 1;
    size_t slot = hashmap_home_slot(
        index, (const char *)entries.items + position * entries.item_size, entries.key_size);

    while (index->slots[slot])
        slot = (slot + 1) & mask;
    index->slots[slot] = (uint32_t)position + 1;
}
