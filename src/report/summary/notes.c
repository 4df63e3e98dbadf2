/* Finds what a user should know beside the losses, above all the code that a decoder will lack. */
#include "src/report/summary/notes.h"

#include "pmu/base/number.h"
#include "pmu/base/text.h"
#include "src/report/summary/losses.h"

#include <inttypes.h>

struct file_count {
    uint64_t count;
    const char *first;
};

static void note_files(finding_list *notes, const char *kind, const struct file_count *by_state,
                       enum binary_state state)
{
    const struct binary_advice *advice = binary_state_advice(state);
    const struct file_count files = by_state[state];
    AUTO_FREE char *others =
        files.count > 1 ? xasprintf(" (and %" PRIu64 " more)", files.count - 1) : xstrdup("");

    if (files.count)
        findings_add(notes, kind, files.count,
                     xasprintf("%s %s%s", files.first, advice->problem, others), advice->remedy);
}

static void note_binaries(finding_list *notes, const struct recording *recording,
                          struct binaries *binaries)
{
    struct file_count by_state[BINARY_STATE_COUNT] = {0};

    array_each (item, &recording->sideband.maps.binaries.list) {
        const struct binary *binary = *item;

        if (binary->kind != BINARY_FILE || (!binary->id.size && !binary->is_ambiguous))
            continue;

        struct file_count *files = &by_state[binaries_check(binaries, binary)];
        if (!files->count++ || strcmp(binary->path, files->first) < 0)
            files->first = binary->path;
    }
    note_files(notes, "binary_changed", by_state, BINARY_MISMATCHED);
    note_files(notes, "binary_missing", by_state, BINARY_MISSING);
    note_files(notes, "binary_ambiguous", by_state, BINARY_AMBIGUOUS);
}

static void note_lacking_code(finding_list *notes, const struct recording *recording)
{
    const struct file_event *event = recording_trace_event(recording);
    uint64_t generated = 0;

    array_each (mapping, &recording->sideband.maps.mappings)
        generated += mapping->binary->kind == BINARY_ANONYMOUS;

    /* soft_pt reports the JIT code that has run, and its own runtime has such a mapping too. */
    if (generated && !recording->info.software)
        findings_add(notes, "jit_code", generated,
                     xasprintf("a decoder will lack the JIT code of %" PRIu64 " mapping%s",
                               generated, text_plural(generated)),
                     "No file holds that code. Use --filter to leave it out");
    if (event && !event->excludes_kernel && !recording->input.kallsyms)
        findings_add(notes, "kernel_code", 1,
                     xstrdup("a decoder will lack the kernel's code as it ran"),
                     "Record with --kcore, or trace only user space");
}

static void note_size(finding_list *notes, const char *kind, uint64_t size, const char *text)
{
    if (size)
        findings_add(notes, kind, size, xasprintf("%s %s", number_size_text(size).text, text),
                     NULL);
}

static void note_padding(finding_list *notes, const struct recording *recording,
                         const struct summary_stats *stats)
{
    enum { NOTABLE_PERCENT = 90 };
    const uint64_t percent = stats->padding_bytes * 100 / (stats->total.aux_bytes ?: 1);

    if (percent >= NOTABLE_PERCENT && stats_row_packet_count(&stats->total))
        findings_add(notes, "mostly_padding", stats->padding_bytes,
                     xasprintf("%" PRIu64 "%% of the bytes are padding", percent),
                     recording->decoder->stats.padding_remedy);
}

static void note_dropped_records(finding_list *notes, const struct sideband *sideband)
{
    const uint64_t count = sideband->maps.dropped_records + sideband->threads.dropped_records +
                           sideband->switches.dropped_records +
                           sideband->text_pokes.dropped_records;

    if (count)
        findings_add(notes, "too_many_records", count,
                     xasprintf("%" PRIu64
                               " sideband record%s exceeded auxcap's limits, so the later code "
                               "or threads have no names",
                               count, text_plural(count)),
                     "Record for a shorter time, or trace fewer processes");
}

static void note_left_running(finding_list *notes, uint32_t count)
{
    if (count)
        findings_add(notes, "left_running", count,
                     xasprintf("%" PRIu32 " process%s still ran at the end, and went on untraced",
                               count, count == 1 ? "" : "es"),
                     "To trace a daemon, keep it in the foreground, or attach with --pid");
}

void notes_add(finding_list *notes, const struct recording *recording,
               const struct summary_stats *stats, struct binaries *binaries)
{
    const uint64_t throttles = recording->sideband.record_counts[PERF_RECORD_THROTTLE];

    losses_add_aux_causes(notes, recording, false);
    note_left_running(notes, recording_metadata(recording)->annotations.end.left_running);
    note_padding(notes, recording, stats);
    if (recording->input.reader.has_bad_index)
        findings_add(
            notes, "bad_index", 1,
            xstrdup("the index of the trace is in simpleperf's format, which perf cannot read"),
            "\"auxcap repair\" writes a copy that perf reads");
    note_size(notes, "skipped", stats->total.skipped_bytes,
              "lie before the first sync point of a snapshot or sample, and are skipped");
    note_size(notes, "repeated", recording->index.repeated_bytes,
              "are in two snapshots that overlap, and count once");
    note_size(notes, "padding",
              recording->sideband.lost_records ? 0 : recording->index.undescribed_bytes,
              "lie outside all AUX records, as a driver's padding does, and are not decoded");
    if (throttles)
        findings_add(notes, "throttled", throttles,
                     xasprintf("the kernel paused sampling %" PRIu64 " time%s", throttles,
                               text_plural(throttles)),
                     "Sample less often (-c or -F)");
    if (!recording->decoder && recording->index.aux_bytes)
        findings_add(notes, "not_decoded", 1,
                     xstrdup("auxcap has no decoder for this trace, so the verdict is based on the "
                             "records alone"),
                     NULL);
    if (recording->decoder && recording->decoder->exports.needs_code && recording->index.aux_bytes)
        note_lacking_code(notes, recording);
    note_dropped_records(notes, &recording->sideband);
    note_binaries(notes, recording, binaries);
}
