/* Finds the function and the bytes at an address of Arm code. */
#include "src/flow/arm/sites.h"

#include "src/util/hashmap.h"

#include <elf.h>
#include <sys/param.h>

/* One site stands for all the missing code of a binary, however many addresses a trace names. */
struct site_key {
    const struct binary *binary;
    uint64_t offset __attribute__((aligned(sizeof(void *)))); /* or the cause's complement */
};

struct site_entry {
    struct site_key key;
    struct arm_site *site;
};

struct site_cache {
    const struct flow_source *source;
    HASHMAP_OF(struct site_entry) sites;
};

struct site_cache *site_cache_create(const struct flow_source *source)
{
    struct site_cache *cache = xcalloc(1, sizeof *cache);

    cache->source = source;
    return cache;
}

void site_cache_free(struct site_cache *cache)
{
    array_each (entry, &cache->sites)
        free(entry->site);
    hashmap_free(&cache->sites);
    free(cache);
}

static const uint8_t *code_at(const struct code_place *place, size_t *size)
{
    if (!place->dso || (place->dso->machine != EM_AARCH64 && place->dso->machine != EM_ARM))
        return NULL;
    return dso_code(place->dso, place->offset, size);
}

static struct arm_site make_site(struct function_table *functions, const struct code_place *place,
                                 bool has_code)
{
    if (!has_code)
        return (struct arm_site){
            .site = {function_table_get(functions, place->binary, NULL, NULL), UINT64_MAX},
            .cause = place->cause};

    const struct symbol *symbol = dso_function_at(place->dso, place->offset);
    return (struct arm_site){
        .site = {function_table_get(functions, place->binary, place->dso, symbol), place->offset},
        .room = symbol ? symbol->offset + symbol->size - place->offset : 0,
        .has_code = true,
        .cause = GAP_NO_CODE};
}

const struct arm_site *site_cache_get(struct site_cache *cache, struct flow_stream *stream,
                                      uint64_t address)
{
    const struct code_place place = flow_stream_find_code(stream, address);
    size_t size;
    const bool has_code = code_at(&place, &size);
    const struct site_key key = {place.binary, has_code ? place.offset : ~(uint64_t)place.cause};
    struct site_entry *entry = hashmap_get(&cache->sites, &key);

    if (!entry->site) {
        entry->site = xcalloc(1, sizeof *entry->site);
        *entry->site = make_site(cache->source->functions, &place, has_code);
    }
    return entry->site;
}

uint32_t arm_read_code(struct flow_stream *stream, uint64_t address, uint8_t *bytes, uint32_t size)
{
    const struct code_place place = flow_stream_find_code(stream, address);
    size_t available;
    const uint8_t *code = code_at(&place, &available);

    if (!code)
        return 0;

    /* Another mapping may cover the rest of the file's code. */
    available = (size_t)MIN(available, stream->recent.size - (address - stream->recent.start));
    size = (uint32_t)MIN(size, available);
    memcpy(bytes, code, size);
    if (place.dso->is_kernel)
        text_pokes_apply(&stream->source->recording->sideband.text_pokes, stream->time, address,
                         bytes, size);
    return size;
}
