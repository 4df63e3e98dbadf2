/* The sink that builds the profile, and the order in which the profile is shown. */
#include "src/report/flow/profile.h"

enum { NODE_LIMIT = 1024 * 1024 };

/* In a call's `data`, beside the index of the nearest caller that has a node. */
#define HAS_NO_NODE (UINT32_C(1) << 31)

static uint32_t find_node(struct profile *profile, uint32_t parent,
                          const struct flow_function *function)
{
    const struct profile_path path = {parent, function->index};
    struct profile_node *node = hashmap_find(&profile->nodes, &path);

    if (!node && profile->nodes.count >= NODE_LIMIT && parent != PROFILE_NO_NODE) {
        profile->is_tree_full = true;
        return parent | HAS_NO_NODE;
    }
    if (!node) {
        node = hashmap_add(&profile->nodes, &path);
        node->counts.function = function;
    }
    return (uint32_t)(node - profile->nodes.items);
}

static inline uint32_t *guess_after(const struct profile *profile, uint32_t parent)
{
    struct profile_node *last = &profile->nodes.items[profile->last_node];

    return profile->last_node == parent ? &last->first_child : &last->next_sibling;
}

static inline uint32_t node_of(struct profile *profile, const struct call *call,
                               const struct call *caller)
{
    if (!caller)
        return find_node(profile, PROFILE_NO_NODE, call->function);
    if (caller->data & HAS_NO_NODE)
        return caller->data;

    uint32_t node = *guess_after(profile, caller->data);
    const struct profile_node *guess = &profile->nodes.items[node];
    if (guess->counts.function != call->function || guess->key.parent != caller->data) {
        node = find_node(profile, caller->data, call->function);
        *guess_after(profile, caller->data) = node & ~HAS_NO_NODE;
    }
    return node;
}

static void enter(void *context, struct flow_thread *thread, struct call *call,
                  const struct call *caller)
{
    struct profile *profile = context;
    const bool is_call = call->kind != CALL_UNSEEN;
    struct profile_counts *counts = array_at(&profile->functions, call->function->index);

    (void)thread;
    counts->function = call->function;
    counts->calls += is_call;
    if (!profile->with_tree)
        return;
    call->data = node_of(profile, call, caller);
    if (call->data & HAS_NO_NODE)
        return;

    struct profile_node *node = &profile->nodes.items[profile->last_node = call->data];
    node->counts.calls += is_call;
    __builtin_prefetch(&profile->nodes.items[node->first_child]);
    __builtin_prefetch(&profile->nodes.items[node->next_sibling]);
}

static void leave(void *context, struct flow_thread *thread, const struct call *call,
                  const struct flow_event *cause)
{
    struct profile *profile = context;
    struct profile_counts *counts = &profile->functions.items[call->function->index];

    (void)thread, (void)cause;
    call_cost_add(&counts->own, call->own);
    if (!call->is_recursive)
        call_cost_add(&counts->total, call_total(call));
    if (!profile->with_tree)
        return;
    profile->last_node = call->data & ~HAS_NO_NODE;
    counts = &profile->nodes.items[profile->last_node].counts;
    call_cost_add(&counts->own, call->own);
    if (!(call->data & HAS_NO_NODE))
        call_cost_add(&counts->total, call_total(call));
}

struct call_sink profile_sink(struct profile *profile)
{
    return (struct call_sink){.context = profile, .enter = enter, .leave = leave};
}

static int compare_costs(struct call_cost left, struct call_cost right, bool by_time)
{
    return compare_u64(profile_weight(right, by_time), profile_weight(left, by_time))
               ?: compare_u64(right.instructions, left.instructions);
}

static int by_own_cost(const void *left_counts, const void *right_counts, void *by_time)
{
    const struct profile_counts *left = left_counts, *right = right_counts;

    return compare_costs(left->own, right->own, *(bool *)by_time)
               ?: flow_function_compare(left->function, right->function);
}

static int by_total_cost(const void *left_node, const void *right_node, void *by_time)
{
    const struct profile_counts *left = &(*(struct profile_node *const *)left_node)->counts;
    const struct profile_counts *right = &(*(struct profile_node *const *)right_node)->counts;

    return compare_costs(left->total, right->total, *(bool *)by_time)
               ?: flow_function_compare(left->function, right->function);
}

/* Sorts one list of siblings. `scratch` saves an allocation for each list. */
static void sort_siblings(struct profile *profile, uint32_t *first, struct profile_node **scratch,
                          bool by_time)
{
    struct profile_node *nodes = profile->nodes.items;
    size_t count = 0;

    for (uint32_t i = *first; i != PROFILE_NO_NODE; i = nodes[i].next_sibling)
        scratch[count++] = &nodes[i];
    if (count < 2)
        return;
    qsort_r(scratch, count, sizeof(struct profile_node *), by_total_cost, &by_time);
    for (size_t i = 0; i < count; first = &scratch[i++]->next_sibling)
        *first = (uint32_t)(scratch[i] - nodes);
    *first = PROFILE_NO_NODE;
}

static void link_tree(struct profile *profile, bool by_time)
{
    struct profile_node *nodes = profile->nodes.items;
    AUTO_FREE struct profile_node **scratch =
        xreallocarray(NULL, profile->nodes.count + 1, sizeof(struct profile_node *));

    profile->first_root = PROFILE_NO_NODE;
    array_each (node, &profile->nodes) {
        uint32_t *first = node->key.parent == PROFILE_NO_NODE
                              ? &profile->first_root
                              : &nodes[node->key.parent].first_child;

        node->first_child = PROFILE_NO_NODE;
        node->next_sibling = *first;
        *first = (uint32_t)(node - nodes);
    }
    sort_siblings(profile, &profile->first_root, scratch, by_time);
    array_each (node, &profile->nodes)
        sort_siblings(profile, &node->first_child, scratch, by_time);
}

void profile_sort(struct profile *profile, bool by_time)
{
    size_t kept = 0;

    array_each (counts, &profile->functions) {
        call_cost_add(&profile->sum, counts->own);
        if (counts->function)
            profile->functions.items[kept++] = *counts;
    }
    profile->functions.count = kept;
    if (kept)
        qsort_r(profile->functions.items, kept, sizeof *profile->functions.items, by_own_cost,
                &by_time);
    link_tree(profile, by_time);
}

uint32_t profile_next_node(const struct profile *profile, uint32_t node, bool with_children,
                           uint32_t *depth)
{
    const struct profile_node *nodes = profile->nodes.items;

    if (with_children && nodes[node].first_child != PROFILE_NO_NODE) {
        ++*depth;
        return nodes[node].first_child;
    }
    while (nodes[node].next_sibling == PROFILE_NO_NODE && *depth) {
        node = nodes[node].key.parent;
        --*depth;
    }
    return nodes[node].next_sibling;
}

void profile_free(struct profile *profile)
{
    free(profile->functions.items);
    hashmap_free(&profile->nodes);
}
