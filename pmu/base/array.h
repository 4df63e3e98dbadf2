/* Growable arrays. A zeroed array is empty; free(array.items) releases it. */
#pragma once

#include "pmu/base/alloc.h"

#include <stdbool.h>
#include <stdint.h>

#define ARRAY_OF(type)           \
    struct {                     \
        __typeof__(type) *items; \
        size_t count;            \
    }

/* Appends a zeroed element and yields its address, which lasts until the next push. */
#define array_push(array)                                                                 \
    ((array)->items = array_grow((array)->items, (array)->count, sizeof *(array)->items), \
     &(array)->items[(array)->count++])

/* Yields the address of an element. An array that is too short first grows by zeroed elements. */
#define array_at(array, index)           \
    ({                                   \
        const size_t index_ = (index);   \
        while ((array)->count <= index_) \
            (void)array_push(array);     \
        &(array)->items[index_];         \
    })

#define array_each(item, array) \
    for (__auto_type item = (array)->items; item && item < (array)->items + (array)->count; item++)

#define array_sort(array, compare)                                                  \
    do {                                                                            \
        if ((array)->count > 1)                                                     \
            qsort((array)->items, (array)->count, sizeof *(array)->items, compare); \
    } while (0)

__attribute__((returns_nonnull)) void *array_grow(void *items, size_t count, size_t item_size);

/*
 * Binary search of a sorted array: the index of the first item that does not sort before `wanted`.
 * `compare` gets an item and `wanted`, in that order, so `wanted` may be a bare key.
 */
#define array_lower_bound(array, wanted, compare) \
    array_search((array)->items, (array)->count, sizeof *(array)->items, wanted, compare)

/* The first item that compares equal to `wanted`, or NULL. */
#define array_find(array, wanted, compare)                                          \
    ((__typeof__((array)->items))array_search_equal((array)->items, (array)->count, \
                                                    sizeof *(array)->items, wanted, compare))

static inline size_t array_search(const void *items, size_t count, size_t item_size,
                                  const void *wanted, int (*compare)(const void *, const void *))
{
    size_t low = 0;

    for (size_t high = count; low < high;) {
        const size_t middle = low + (high - low) / 2;

        if (compare((const char *)items + middle * item_size, wanted) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static inline void *array_search_equal(void *items, size_t count, size_t item_size,
                                       const void *wanted,
                                       int (*compare)(const void *, const void *))
{
    const size_t index = array_search(items, count, item_size, wanted, compare);
    char *item = index < count ? (char *)items + index * item_size : NULL;

    return item && compare(item, wanted) == 0 ? item : NULL;
}

/* -1, 0 or 1, for comparison functions. */
static inline int compare_u64(uint64_t left, uint64_t right)
{
    return (left > right) - (left < right);
}

typedef ARRAY_OF(uint64_t) word_list;

/* For sorting and searching a word_list. */
static inline int compare_words(const void *left, const void *right)
{
    return compare_u64(*(const uint64_t *)left, *(const uint64_t *)right);
}

void word_list_add(word_list *list, const uint64_t *words, size_t count);

/* The list owns its strings. */
typedef ARRAY_OF(char *) string_list;

/* Sorts bytewise and drops duplicates. */
void string_list_sort(string_list *list);
bool string_list_has(const string_list *list, const char *text);
void string_list_free(string_list *list);
