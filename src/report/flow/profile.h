/* Adds calls up, by function and by call path. */
#pragma once

#include "src/flow/calls.h"
#include "src/util/hashmap.h"

struct profile_counts {
    const struct flow_function *function; /* NULL if it never ran */
    uint64_t calls;
    struct call_cost own;
    struct call_cost total; /* by function, a recursion counts once */
};

#define PROFILE_NO_NODE UINT32_MAX

struct profile_path {
    uint32_t parent; /* an index in `nodes`, or PROFILE_NO_NODE */
    uint32_t function_index;
};

/* A call path. A parent comes before its children. */
struct profile_node {
    struct profile_path key;
    struct profile_counts counts;

    /*
     * After profile_sort(), the most costly sibling comes first. Until then, these are the nodes
     * that came next the last time, which saves most searches.
     */
    uint32_t first_child, next_sibling;
};

/* It starts zeroed, but for `with_tree`. The threads are added together. */
struct profile {
    bool with_tree;
    ARRAY_OF(struct profile_counts) functions; /* by function index, until profile_sort() */
    HASHMAP_OF(struct profile_node) nodes;
    uint32_t first_root;
    uint32_t last_node; /* that was entered or left */
    struct call_cost sum;
    bool is_tree_full; /* the calls on further paths count as their callers' own work */
};

#define PROFILE_FULL_WARNING                                                                   \
    "the call tree has too many paths, so the work on further paths counts as their callers' " \
    "own. "                                                                                    \
    "Select a part with --depth, --function or --time"

struct call_sink profile_sink(struct profile *profile);

/* Drops the functions that never ran, and sorts the rest by own cost. Also links the tree. */
void profile_sort(struct profile *profile, bool by_time);
void profile_free(struct profile *profile);

/* The node after `node` in depth-first order, or PROFILE_NO_NODE. It keeps `depth` in step. */
uint32_t profile_next_node(const struct profile *profile, uint32_t node, bool with_children,
                           uint32_t *depth);

static inline uint64_t profile_weight(struct call_cost cost, bool by_time)
{
    return by_time ? cost.time : cost.instructions;
}
