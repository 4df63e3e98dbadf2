/* Builds a summary, and provides the lists that its text and its JSON share. */
#include "src/report/summary/summary.h"

#include "src/report/summary/next_steps.h"
#include "src/report/summary/notes.h"

#include <string.h>

void summary_make(struct summary *summary, struct recording *recording,
                  struct sample_stats *samples, enum summary_depth depth,
                  struct binary_places places)
{
    *summary =
        (struct summary){.recording = recording,
                         .samples = samples,
                         .binaries = binaries_create(recording, places),
                         .stats = summary_stats_collect(recording, depth >= SUMMARY_OF_PACKETS)};
    array_each (time, &recording->sideband.loss_times)
        histogram_mark_loss(&samples->times, *time);
    summary->verdict = verdict_make(recording, &summary->stats);
    if (depth < SUMMARY_OF_SCREEN)
        return;
    notes_add(&summary->verdict.notes, recording, &summary->stats, summary->binaries);
    explanation_make(&summary->explanation, recording, summary->binaries, &summary->stats);

    /* The functions of the flow say more than the addresses in the packets. */
    if (depth == SUMMARY_IN_FULL || !summary->explanation.profile.sum.instructions)
        summary_tables_add_trace(&summary->tables, recording, &summary->stats);
    summary_tables_add_samples(&summary->tables, recording, samples);
    summary_tables_name(&summary->tables, recording, summary->binaries);
    summary->next_steps = next_steps_list(summary);
}

void summary_free(struct summary *summary)
{
    summary_tables_free(&summary->tables);
    string_list_free(&summary->next_steps);
    explanation_free(&summary->explanation);
    verdict_free(&summary->verdict);
    summary_stats_free(&summary->stats);
    binaries_free(summary->binaries);
}

static int commonest_first(const void *left_count, const void *right_count)
{
    const struct named_count *left = left_count;
    const struct named_count *right = right_count;
    const int order = compare_u64(right->count, left->count);

    return order ? order : strcmp(left->name, right->name);
}

named_count_list summary_packet_counts(const struct recording *recording,
                                       const struct stats_row *row)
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

named_count_list summary_record_counts(const struct recording *recording)
{
    named_count_list counts = {0};

    for (uint32_t type = 0; type < RECORD_TYPE_LIMIT; type++) {
        if (recording->sideband.record_counts[type])
            *array_push(&counts) = (struct named_count){record_type_name(type),
                                                        recording->sideband.record_counts[type]};
    }
    array_sort(&counts, commonest_first);
    return counts;
}

const struct histogram *summary_histogram(const struct summary *summary, enum time_unit *unit)
{
    const bool has_trace = summary->stats.histogram.bins;

    *unit = has_trace ? summary->stats.unit : TIME_IN_NANOSECONDS;
    return has_trace ? &summary->stats.histogram : &summary->samples->times;
}

int32_t summary_signalled_thread(const struct summary *summary)
{
    const struct crash *crash = &summary->explanation.crash;

    return crash->has_thread && !crash->is_guess
               ? crash->tid
               : recording_metadata(summary->recording)->annotations.end.tid;
}
