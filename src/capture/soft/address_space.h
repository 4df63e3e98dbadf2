/* A traced address space: its code, its cache, and the region through which auxcap reaches both. */
#pragma once

#include "src/capture/soft/jit/code_cache.h"
#include "src/capture/soft/jit/code_map.h"

struct space {
    struct code_map map;
    struct cache cache;
    uint64_t address; /* of the region, in the process */
    bool area_in_use[THREAD_LIMIT];
    size_t users;    /* tasks */
    size_t in_cache; /* those that may be running translated code */
};

/*
 * Sets up the space of a stopped task that has just been exec'd, or forked from `parent`. NULL if
 * the task cannot map the region.
 */
struct space *space_create(pid_t tid, const struct space *parent);

/* A new user's area, or NULL if there are too many. */
struct thread_area *space_join(struct space *space);

/* The last to leave frees it. */
void space_leave(struct space *space, const struct thread_area *area);

/* Where the process sees a part of the region. */
uint64_t space_address_of(const struct space *space, const void *part);
