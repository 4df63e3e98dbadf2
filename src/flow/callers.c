/* The table of the callers that returns have revealed. */
#include "src/flow/callers.h"

enum { CALLERS_PER_STACK_LIMIT = 4096, CALLER_LIMIT = 256 * 1024 };

void caller_table_add(struct caller_table *table, const struct stack_start *start,
                      struct caller caller)
{
    if (table->caller_count >= CALLER_LIMIT)
        return;

    struct stack_callers *stack = hashmap_get(&table->stacks, start);
    if (stack->callers.count < CALLERS_PER_STACK_LIMIT) {
        *array_push(&stack->callers) = caller;
        table->caller_count++;
    }
}

caller_list caller_table_find(const struct caller_table *table, const struct stack_start *start)
{
    const struct stack_callers *stack = hashmap_find(&table->stacks, start);

    return stack ? stack->callers : (caller_list){0};
}

void caller_table_free(struct caller_table *table)
{
    array_each (stack, &table->stacks)
        free(stack->callers.items);
    hashmap_free(&table->stacks);
}
