/* Growable arrays. A zeroed one is empty; free(array.items) releases it. */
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

#define array_each(item, array) \
    for (__auto_type item = (array)->items; item && item < (array)->items + (array)->count; item++)

#define array_sort(array, compare)                                                  \
    do {                                                                            \
        if ((array)->count > 1)                                                     \
            qsort((array)->items, (array)->count, sizeof *(array)->items, compare); \
    } while (0)

__attribute__((returns_nonnull)) void *array_grow(void *items, size_t count, size_t item_size);

/* -1, 0 or 1, for comparison functions. */
static inline int compare_u64(uint64_t left, uint64_t right)
{
    return (left > right) - (left < right);
}

typedef ARRAY_OF(uint64_t) word_list;

void word_list_add(word_list *list, const uint64_t *words, size_t count);

/* Owns its strings. */
typedef ARRAY_OF(char *) string_list;

/* Sorts bytewise and drops duplicates. */
void string_list_sort(string_list *list);
bool string_list_has(const string_list *list, const char *text);
void string_list_free(string_list *list);
