/*
 * A segment tree over the mappings of all process images. It finds the mappings that cover an
 * address in logarithmic time, however often the address was reused. Only maps.c uses it.
 */
#pragma once

#include "src/trace/binary_table.h"

/* An executable mapping, from an MMAP or MMAP2 record. */
struct mapping {
    uint64_t start;
    uint64_t size;   /* not 0, and start + size does not wrap */
    uint64_t offset; /* in the file */
    const struct binary *binary;
    uint64_t time;  /* 0 if the record has no time */
    uint32_t image; /* the process image that made the mapping */
};

/* The mappings are in time order, so an index stands for a moment. */
typedef ARRAY_OF(struct mapping) mapping_list;

/* The image that has every user mapping, for a search without a pid. */
enum { UNION_IMAGE = 0, KERNEL_IMAGE = 1 };

struct mapping_tree {
    const struct mapping *mappings;
    size_t untimed; /* how many leading mappings have no time */
    ARRAY_OF(struct mapping_boundary) boundaries;
    uint32_t *node_starts; /* indexes in `entries`, by node */
    struct mapping_entry *entries;
};

/* The code that was found at an address so far. */
struct mapping_search {
    uint64_t address;
    const struct mapping *found;
    bool has_conflict;
    uint64_t start, end; /* the same mappings cover all these addresses */
};

/* A span of time, as the numbers of mappings that had been made at its start and at its end. */
struct mapping_window {
    size_t first, end;
};

void mapping_tree_build(struct mapping_tree *tree, const mapping_list *mappings);
void mapping_tree_free(struct mapping_tree *tree);

/*
 * Adds the image's mappings that were in effect at the address within the window. Returns true if
 * one of them is known to have replaced all earlier code there before the window. `next` gets the
 * first mapping after the window, or NULL.
 */
bool mapping_tree_search(const struct mapping_tree *tree, uint32_t image,
                         struct mapping_window window, struct mapping_search *search,
                         const struct mapping **next);

void mapping_search_add(struct mapping_search *search, const struct mapping *mapping);

/* Whether both put the same bytes of the same file at each address. */
bool mapping_is_same_code(const struct mapping *left, const struct mapping *right);
