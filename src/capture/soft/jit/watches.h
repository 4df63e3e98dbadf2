/* The places in files that a plan's address filters and probes refer to. */
#pragma once

#include "src/capture/soft/jit/code_map.h"
#include "src/plan/plan.h"

enum watch_kind {
    WATCH_RANGE,
    WATCH_TRACESTOP,
    WATCH_PROBE,
};

struct watch {
    enum watch_kind kind;
    struct file_identity file;
    struct address_range offsets;
    const struct probe *probe; /* for WATCH_PROBE */
};

struct watches {
    ARRAY_OF(struct watch) list;
    bool has_ranges;
};

/* What applies to the code from an address up to `end`. */
struct watched_code {
    uint64_t end;
    bool is_wanted; /* no filter excludes the code */
    bool has_probe; /* at the first address */
    bool is_go;
};

/* The result borrows from the plan. The caller frees the list. */
struct watches watches_of_plan(const struct plan *plan);

struct watched_code watches_look_up(const struct watches *watches,
                                    const struct code_map_entry *mapping, uint64_t ip);
bool watch_covers(const struct watch *watch, const struct code_map_entry *mapping, uint64_t ip);
