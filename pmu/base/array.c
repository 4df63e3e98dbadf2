/* Growable arrays, and lists of words and of strings. */
#include "pmu/base/array.h"

#include <string.h>

void *array_grow(void *items, size_t count, size_t item_size)
{
    /* The capacity is implicit: the count, rounded up to a power of two. */
    if ((count & (count - 1)) == 0)
        items = xreallocarray(items, count * 2, item_size);
    memset((char *)items + count * item_size, 0, item_size);
    return items;
}

void word_list_add(word_list *list, const uint64_t *words, size_t count)
{
    for (size_t i = 0; i < count; i++)
        *array_push(list) = words[i];
}

static int compare_strings(const void *left, const void *right)
{
    return strcmp(*(char *const *)left, *(char *const *)right);
}

void string_list_sort(string_list *list)
{
    size_t kept = 0;

    array_sort(list, compare_strings);
    array_each (text, list) {
        if (kept && strcmp(list->items[kept - 1], *text) == 0)
            free(*text);
        else
            list->items[kept++] = *text;
    }
    list->count = kept;
}

bool string_list_has(const string_list *list, const char *text)
{
    array_each (item, list) {
        if (strcmp(*item, text) == 0)
            return true;
    }
    return false;
}

void string_list_free(string_list *list)
{
    array_each (text, list)
        free(*text);
    free(list->items);
    *list = (string_list){0};
}
