/* Tables of work by function. */
#include "src/report/explain/work.h"

#include "src/report/flow/profile.h"

#include <sys/param.h>

struct function_work *work_of(work_table *table, const struct flow_function *function,
                              uint32_t depth)
{
    struct function_work *work = hashmap_find(table, &function);

    if (!work) {
        work = hashmap_add(table, &function);
        work->depth = depth;
    }
    work->depth = MIN(work->depth, depth);
    return work;
}

void work_copy(work_table *to, const work_table *from)
{
    to->count = 0;
    hashmap_reindex(to);
    array_each (work, from)
        *hashmap_add(to, &work->key) = *work;
}

static int by_total(const void *left_work, const void *right_work, void *by_time)
{
    const struct function_work *left = left_work, *right = right_work;
    int order = compare_u64(profile_weight(right->total, *(bool *)by_time),
                            profile_weight(left->total, *(bool *)by_time));

    order = order ?: compare_u64(left->depth, right->depth);
    return order ?: flow_function_compare(left->key, right->key);
}

void work_sort(work_table *table, bool by_time)
{
    if (table->count)
        qsort_r(table->items, table->count, sizeof *table->items, by_total, &by_time);
    hashmap_reindex(table);
}
