/* Matches each AUX record with its causes, and places each gap in its stream. */
#include "src/trace/aux_losses.h"

#include <sys/param.h>

static bool meets_condition(const struct aux_range *range, enum aux_condition condition)
{
    return condition == AUX_WITH_DATA         ? range->size != 0
           : condition == AUX_BEFORE_ANY_DATA ? !range->size && !range->end
                                              : true;
}

static void count_cause(struct aux_index *index, const struct aux_cause *cause)
{
    array_each (known, &index->causes) {
        if (known->cause == cause) {
            known->count++;
            return;
        }
    }
    *array_push(&index->causes) = (struct aux_cause_count){cause, 1};
}

static void add_loss(struct recording *recording, const struct aux_range *range,
                     const struct aux_cause *cause)
{
    if (cause->effect == AUX_GAP_AFTER || cause->effect == AUX_GAP_BEFORE) {
        struct aux_range *gap = array_push(&recording->index.gaps);

        *gap = *range;
        gap->cause = cause;
        gap->end -= cause->effect == AUX_GAP_BEFORE ? MIN(range->size, range->end) : 0;
        return;
    }
    count_cause(&recording->index, cause);
    if (cause->effect == AUX_LOSS_WITHIN)
        sideband_add_loss(&recording->sideband, range->time);
}

/* Returns the flags that the table does not explain. `causes` may be NULL. */
static uint32_t explain_flags(struct recording *recording, const struct aux_range *range,
                              uint32_t flags, const struct aux_cause *causes)
{
    for (const struct aux_cause *cause = causes; cause && cause->flags; cause++) {
        if ((flags & cause->flags) == cause->flags && meets_condition(range, cause->condition)) {
            add_loss(recording, range, cause);
            flags &= ~(cause->flags & AUX_LOSS_FLAGS);
        }
    }
    return flags;
}

/* An empty record need not have the format flags that the stream's data has. */
static uint32_t flags_with_format(const struct aux_index *index, const struct aux_range *range)
{
    const struct aux_range *first =
        range->size ? NULL : aux_ranges_find(&index->ranges, range->key, 1);

    return range->flags | (first ? first->flags & PERF_AUX_FLAG_PMU_FORMAT_TYPE_MASK : 0);
}

/* A driver repeats its record at each try to restart. The record with data tells the cause. */
static void merge_gaps(struct aux_index *index)
{
    aux_range_list *gaps = &index->gaps;
    size_t kept = 0;

    aux_ranges_sort(gaps);
    array_each (gap, gaps) {
        if (kept && gaps->items[kept - 1].end == gap->end &&
            stream_key_compare(gaps->items[kept - 1].key, gap->key) == 0)
            continue;
        gaps->items[kept++] = *gap;
        count_cause(index, gap->cause);
    }
    gaps->count = kept;
}

void aux_losses_find(struct recording *recording)
{
    struct aux_index *index = &recording->index;

    array_each (range, &index->ranges) {
        if (!(range->flags & AUX_LOSS_FLAGS))
            continue;

        const uint32_t left = explain_flags(recording, range, flags_with_format(index, range),
                                            recording->info.aux_causes);
        explain_flags(recording, range, left, aux_common_causes);
    }
    merge_gaps(index);
}
