/* Decodes the program's code with Zydis, and decides what takes each instruction's place. */
#pragma once

#include "src/capture/soft/jit/code_cache.h"
#include "src/capture/soft/jit/code_map.h"

/* Whether the cache has room for another call of translate(). */
bool translate_has_room(const struct cache *cache);

/*
 * The site at `ip`, translated if it can be, together with a few blocks that are likely to follow.
 * With `by_table`, indirect branches find it from now on.
 */
struct site translate(struct cache *cache, struct code_map *map, uint64_t ip, bool by_table);
