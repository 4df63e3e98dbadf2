#include "src/report/summary/summary.h"

#include <string.h>

void summary_make(struct summary *summary, struct recording *recording, bool decode)
{
    *summary =
        (struct summary){.recording = recording, .tally = tally_recording(recording, decode)};
    array_each (time, &recording->loss_times)
        timeline_mark_loss(&recording->sample_times, *time);
    summary->judgement = judge_recording(recording, &summary->tally);
    summary->content = content_gather(recording, &summary->tally);
}

void summary_free(struct summary *summary)
{
    content_free(&summary->content);
    judgement_free(&summary->judgement);
    tally_free(&summary->tally);
}

static int commonest_first(const void *left_count, const void *right_count)
{
    const struct named_count *left = left_count;
    const struct named_count *right = right_count;
    const int order = compare_u64(right->count, left->count);

    return order ? order : strcmp(left->name, right->name);
}

named_count_list packets_by_name(const struct recording *recording, const struct tally_row *row)
{
    const char *const *names = recording_kind_names(recording);
    named_count_list counts = {0};

    for (size_t kind = 0; kind < row->packets.count; kind++) {
        if (row->packets.items[kind])
            *array_push(&counts) = (struct named_count){names[kind], row->packets.items[kind]};
    }
    array_sort(&counts, commonest_first);
    return counts;
}

named_count_list records_by_name(const struct recording *recording)
{
    named_count_list counts = {0};

    for (uint32_t type = 0; type < RECORD_TYPE_LIMIT; type++) {
        if (recording->record_counts[type])
            *array_push(&counts) =
                (struct named_count){record_type_name(type), recording->record_counts[type]};
    }
    array_sort(&counts, commonest_first);
    return counts;
}

const struct timeline *summary_timeline(const struct summary *summary, enum time_unit *unit)
{
    const bool has_trace = summary->tally.timeline.bins;

    *unit = has_trace ? summary->tally.unit : IN_NANOSECONDS;
    return has_trace ? &summary->tally.timeline : &summary->recording->sample_times;
}
