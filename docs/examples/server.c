/* Handles 1000 requests. One of them finds the cache full, and is slow. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { REQUESTS = 1000, CACHE_SIZE = 900 };

static unsigned cache[CACHE_SIZE];
static size_t cached;

static unsigned hash_path(const char *path)
{
    unsigned hash = 0;

    while (*path)
        hash = (hash + (unsigned char)*path++) * 2654435761u;
    return hash;
}

static int compare_keys(const void *left, const void *right)
{
    unsigned a = *(const unsigned *)left, b = *(const unsigned *)right;

    return (a > b) - (a < b);
}

static void flush_cache(void)
{
    qsort(cache, cached, sizeof *cache, compare_keys);
    usleep(500000); /* This stands for a write to a slow disk. */
    cached = 0;
}

static void cache_put(unsigned key)
{
    if (cached == CACHE_SIZE)
        flush_cache();
    cache[cached++] = key;
}

static void handle_request(int number)
{
    char path[32];

    snprintf(path, sizeof path, "/item/%d", number);
    cache_put(hash_path(path));
}

int main(void)
{
    for (int number = 0; number < REQUESTS; number++)
        handle_request(number);
    return 0;
}
