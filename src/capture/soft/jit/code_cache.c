#include "src/capture/soft/jit/code_cache.h"

#include "pmu/base/number.h"

enum { FIRST_CAPACITY = 4096 };

static struct site *slot_for(const struct cache *cache, uint64_t ip)
{
    size_t index = slot_of(ip, 32);

    for (;; index++) {
        struct site *site = &cache->sites[index & (cache->site_capacity - 1)];

        if (!site->used || site->ip == ip)
            return site;
    }
}

static void grow(struct cache *cache)
{
    AUTO_FREE struct site *old = cache->sites;
    const size_t old_capacity = cache->site_capacity;

    cache->site_capacity = old_capacity ? 2 * old_capacity : FIRST_CAPACITY;
    cache->sites = xcalloc(cache->site_capacity, sizeof *cache->sites);
    for (size_t i = 0; i < old_capacity; i++) {
        if (old[i].used)
            *slot_for(cache, old[i].ip) = old[i];
    }
}

struct site *cache_site(struct cache *cache, uint64_t ip)
{
    if (4 * cache->site_count >= 3 * cache->site_capacity)
        grow(cache);

    struct site *site = slot_for(cache, ip);
    if (!site->used) {
        *site = (struct site){.ip = ip, .used = true};
        cache->site_count++;
    }
    return site;
}

/* The operand is aligned, so a thread that is running sees the old value or the new one. */
static void set_operand(const struct cache *cache, uint32_t offset, uint32_t distance)
{
    __atomic_store_n((uint32_t *)(cache->region->code + offset), distance, __ATOMIC_RELEASE);
}

static void aim(const struct cache *cache, uint32_t offset, uint32_t destination)
{
    set_operand(cache, offset, destination - (offset + (uint32_t)sizeof(uint32_t)));
}

void cache_publish(struct cache *cache, uint64_t ip, uint32_t offset)
{
    struct site *site = cache_site(cache, ip);

    site->kind = SITE_TRANSLATED;
    site->offset = offset;
    for (; site->waiting; site->waiting = cache->links.items[site->waiting - 1].earlier)
        aim(cache, cache->links.items[site->waiting - 1].offset, offset);
}

void cache_link(struct cache *cache, uint32_t offset, uint64_t ip)
{
    struct site *site = cache_site(cache, ip);

    *array_push(&cache->links) = (struct link){offset, site->waiting};
    if (site->kind == SITE_TRANSLATED)
        aim(cache, offset, site->offset);
    else
        site->waiting = (uint32_t)cache->links.count;
}

const struct point *cache_point_at(const struct cache *cache, uint32_t offset)
{
    size_t low = 0;

    for (size_t high = cache->points.count; high - low > 1;) {
        const size_t middle = low + (high - low) / 2;

        if (cache->points.items[middle].offset <= offset)
            low = middle;
        else
            high = middle;
    }
    return &cache->points.items[low];
}

void cache_forget(struct cache *cache)
{
    array_each (link, &cache->links)
        set_operand(cache, link->offset, 0);
    array_each (slot, &cache->table_slots)
        __atomic_store_n(&cache->region->table[*slot], 0, __ATOMIC_RELEASE);
    free(cache->sites);
    cache->sites = NULL;
    cache->site_capacity = cache->site_count = cache->links.count = cache->table_slots.count = 0;
}

void cache_free(struct cache *cache)
{
    free(cache->points.items);
    free(cache->links.items);
    free(cache->table_slots.items);
    free(cache->sites);
}
