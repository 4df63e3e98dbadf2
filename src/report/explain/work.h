/* What the functions of one call, or of one span of time, have cost. */
#pragma once

#include "src/flow/calls.h"
#include "src/util/hashmap.h"

struct function_work {
    const struct flow_function *key;
    struct call_cost total; /* a recursion counts once */
    struct call_cost own;
    uint64_t calls;
    uint32_t depth; /* the least at which it ran */
};

/* A zeroed table is empty. */
typedef HASHMAP_OF(struct function_work) work_table;

/* The function's entry, which is added if it is new. */
struct function_work *work_of(work_table *table, const struct flow_function *function,
                              uint32_t depth);

void work_copy(work_table *to, const work_table *from);

/* The highest total comes first, and a caller before a callee that has the same total. */
void work_sort(work_table *table, bool by_time);
