/*
 * The callers of a stack that the trace enters in the middle. Each becomes known only when a return
 * reveals it, so one pass over the trace collects them, and the next pass starts with them.
 */
#pragma once

#include "src/flow/event.h"
#include "src/util/hashmap.h"

/* Names the same moment in both passes. */
struct stack_start {
    int32_t pid, tid;
    uint64_t stream;       /* for a thread that is told apart by its stream too */
    uint64_t instructions; /* that the thread had run */
};

struct caller {
    const struct flow_function *function;
    uint64_t address; /* at which it goes on after the return */
};

/* The innermost comes first. */
typedef ARRAY_OF(struct caller) caller_list;

struct stack_callers {
    struct stack_start key;
    caller_list callers;
};

/* A zeroed table is empty. It takes no more past a limit, and a caller then shows up late. */
struct caller_table {
    HASHMAP_OF(struct stack_callers) stacks;
    size_t caller_count;
};

void caller_table_add(struct caller_table *table, const struct stack_start *start,
                      struct caller caller);
caller_list caller_table_find(const struct caller_table *table, const struct stack_start *start);
void caller_table_free(struct caller_table *table);
