/*
 * The leaves are the address ranges between neighbouring boundaries. Each mapping is listed at the
 * few nodes that together span its leaves, so a search reads the nodes from one leaf up to the
 * root.
 */
#include "src/trace/mapping_tree.h"

#include <sys/param.h>

struct mapping_boundary {
    uint64_t address;
    uint32_t image;
};

/* The entries of a node are in time order. */
struct mapping_entry {
    uint32_t mapping;
    uint32_t run_end; /* the node's next entry that has other code, or the node's end */
};

bool mapping_is_same_code(const struct mapping *left, const struct mapping *right)
{
    return binary_is_same(left->binary, right->binary) &&
           left->start - left->offset == right->start - right->offset;
}

static int compare_boundaries(const void *left_boundary, const void *right_boundary)
{
    const struct mapping_boundary *left = left_boundary;
    const struct mapping_boundary *right = right_boundary;

    return compare_u64(left->image, right->image) ?: compare_u64(left->address, right->address);
}

static size_t boundary_index(const struct mapping_tree *tree, uint32_t image, uint64_t address)
{
    const struct mapping_boundary wanted = {address, image};

    return array_lower_bound(&tree->boundaries, &wanted, compare_boundaries);
}

static void add_boundaries(struct mapping_tree *tree, uint32_t image, const struct mapping *mapping)
{
    *array_push(&tree->boundaries) = (struct mapping_boundary){mapping->start, image};
    *array_push(&tree->boundaries) =
        (struct mapping_boundary){mapping->start + mapping->size, image};
}

static void collect_boundaries(struct mapping_tree *tree, const mapping_list *mappings)
{
    size_t kept = 0;

    array_each (mapping, mappings) {
        add_boundaries(tree, mapping->image, mapping);
        if (mapping->image != KERNEL_IMAGE)
            add_boundaries(tree, UNION_IMAGE, mapping);
    }
    array_sort(&tree->boundaries, compare_boundaries);
    array_each (boundary, &tree->boundaries) {
        if (!kept || compare_boundaries(&tree->boundaries.items[kept - 1], boundary) != 0)
            tree->boundaries.items[kept++] = *boundary;
    }
    tree->boundaries.count = kept;
}

/* Before there is room for the entries, this only counts them. Then it fills nodes from the end. */
static void list_at_node(struct mapping_tree *tree, size_t node, uint32_t mapping)
{
    if (tree->entries)
        tree->entries[--tree->node_starts[node]].mapping = mapping;
    else
        tree->node_starts[node]++;
}

static void list_in_image(struct mapping_tree *tree, uint32_t image, uint32_t index)
{
    const struct mapping *mapping = &tree->mappings[index];
    const size_t leaves = tree->boundaries.count;
    size_t low = leaves + boundary_index(tree, image, mapping->start);
    size_t high = leaves + boundary_index(tree, image, mapping->start + mapping->size);

    for (; low < high; low /= 2, high /= 2) {
        if (low % 2)
            list_at_node(tree, low++, index);
        if (high % 2)
            list_at_node(tree, --high, index);
    }
}

static void list_all(struct mapping_tree *tree, const mapping_list *mappings)
{
    for (uint32_t index = (uint32_t)mappings->count; index-- > 0;) {
        list_in_image(tree, mappings->items[index].image, index);
        if (mappings->items[index].image != KERNEL_IMAGE)
            list_in_image(tree, UNION_IMAGE, index);
    }
}

static void find_runs(const struct mapping_tree *tree, size_t node)
{
    const uint32_t end = tree->node_starts[node + 1];

    for (uint32_t i = end; i-- > tree->node_starts[node];) {
        struct mapping_entry *entry = &tree->entries[i];
        const bool continues =
            i + 1 < end && mapping_is_same_code(&tree->mappings[entry->mapping],
                                                &tree->mappings[entry[1].mapping]);

        entry->run_end = continues ? entry[1].run_end : i + 1;
    }
}

void mapping_tree_build(struct mapping_tree *tree, const mapping_list *mappings)
{
    *tree = (struct mapping_tree){.mappings = mappings->items};
    array_each (mapping, mappings)
        tree->untimed += !mapping->time;
    collect_boundaries(tree, mappings);

    const size_t nodes = 2 * tree->boundaries.count;
    tree->node_starts = xcalloc(nodes + 1, sizeof *tree->node_starts);
    list_all(tree, mappings);
    for (size_t node = 0; node < nodes; node++)
        tree->node_starts[node + 1] += tree->node_starts[node];
    tree->entries = xcalloc(tree->node_starts[nodes] + 1, sizeof *tree->entries);
    list_all(tree, mappings);
    for (size_t node = 0; node < nodes; node++)
        find_runs(tree, node);
}

void mapping_tree_free(struct mapping_tree *tree)
{
    free(tree->boundaries.items);
    free(tree->node_starts);
    free(tree->entries);
}

void mapping_search_add(struct mapping_search *search, const struct mapping *mapping)
{
    if (search->found)
        search->has_conflict |= !mapping_is_same_code(search->found, mapping);
    else
        search->found = mapping;
}

static int compare_entry(const void *entry, const void *mapping)
{
    return compare_u64(((const struct mapping_entry *)entry)->mapping, *(const size_t *)mapping);
}

/* The index of the node's first entry for this mapping or a later one. */
static size_t entry_index(const struct mapping_tree *tree, size_t node, size_t mapping)
{
    const size_t start = tree->node_starts[node];

    return start + array_search(tree->entries + start, tree->node_starts[node + 1] - start,
                                sizeof *tree->entries, &mapping, compare_entry);
}

/* Adds the mappings at a leaf whose indexes are from `first` up to `end`. */
static void add_between(const struct mapping_tree *tree, size_t leaf, size_t first, size_t end,
                        struct mapping_search *search)
{
    for (size_t node = leaf; node && first < end; node /= 2) {
        const size_t low = entry_index(tree, node, first);
        const size_t high = entry_index(tree, node, end);

        if (low < high) {
            mapping_search_add(search, &tree->mappings[tree->entries[low].mapping]);
            search->has_conflict |= tree->entries[low].run_end < high;
        }
    }
}

/* Narrows the search's addresses to its leaf. Returns 0 outside the image's mappings. */
static size_t find_leaf(const struct mapping_tree *tree, uint32_t image,
                        struct mapping_search *search)
{
    const struct mapping_boundary *boundaries = tree->boundaries.items;
    const size_t next = boundary_index(tree, image, search->address + 1);
    const bool has_lower = next && boundaries[next - 1].image == image;
    const bool has_upper = next < tree->boundaries.count && boundaries[next].image == image;

    if (has_lower)
        search->start = MAX(search->start, boundaries[next - 1].address);
    if (has_upper)
        search->end = MIN(search->end, boundaries[next].address);
    return has_lower && has_upper ? tree->boundaries.count + next - 1 : 0;
}

bool mapping_tree_search(const struct mapping_tree *tree, uint32_t image,
                         struct mapping_window window, struct mapping_search *search,
                         const struct mapping **next)
{
    const size_t leaf = find_leaf(tree, image, search);
    size_t before = 0; /* one more than the index of the last mapping before the window */
    size_t after = SIZE_MAX;

    for (size_t node = leaf; node; node /= 2) {
        const size_t low = entry_index(tree, node, window.first);
        const size_t high = entry_index(tree, node, window.end);

        if (low > tree->node_starts[node])
            before = MAX(before, (size_t)tree->entries[low - 1].mapping + 1);
        if (high < tree->node_starts[node + 1])
            after = MIN(after, tree->entries[high].mapping);
    }
    *next = after == SIZE_MAX ? NULL : &tree->mappings[after];

    /* A mapping without a time may be older than the others, so it replaces none of them. */
    const bool replaces = before > tree->untimed;
    add_between(tree, leaf, replaces ? before - 1 : 0, window.end, search);
    return replaces;
}
