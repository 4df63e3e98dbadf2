/* Searching a sorted array. */
#pragma once

#include <stddef.h>

/* The index of the first item that does not sort before `wanted`. */
#define array_lower_bound(array, wanted, compare) \
    lower_bound((array)->items, (array)->count, sizeof *(array)->items, wanted, compare)

static inline size_t lower_bound(const void *items, size_t count, size_t item_size,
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
