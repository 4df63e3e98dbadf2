/* Words each kind of loss, with its count and its remedy. */
#include "src/report/summary/losses.h"

#include "pmu/base/text.h"

#include <inttypes.h>
#include <sys/param.h>

struct loss {
    const char *kind;
    uint64_t count;
    const char *before_count;
    const char *unit;
    const char *after_count;
    const char *remedy;
};

static void add_losses(finding_list *findings, const struct loss *losses, size_t count)
{
    for (const struct loss *loss = losses; loss < losses + count; loss++) {
        if (loss->count)
            findings_add(findings, loss->kind, loss->count,
                         xasprintf("%s %" PRIu64 " %s%s%s", loss->before_count, loss->count,
                                   loss->unit, text_plural(loss->count), loss->after_count),
                         loss->remedy);
    }
}

void losses_add_aux_causes(finding_list *findings, const struct recording *recording,
                           bool are_losses)
{
    array_each (found, &recording->index.causes) {
        const struct aux_cause *cause = found->cause;

        if ((cause->effect != AUX_NO_LOSS) == are_losses)
            add_losses(
                findings,
                &(struct loss){cause->kind, found->count, cause->text, "time", "", cause->remedy},
                1);
    }
}

static void add_early_end(finding_list *losses, const struct recording *recording)
{
    const struct recording_end *end = &recording_metadata(recording)->annotations.end;
    const char *text = recording_early_end(recording);

    if (!text)
        return;
    if (end->reason == END_WRITE_ERROR)
        findings_add(losses, "write_error", 1, xasprintf("%s (%s)", text, strerror(end->error)),
                     "Free some space or raise the file size limit, and record again");
    else if (end->reason == END_KILLED)
        findings_add(losses, "killed", 1, xstrdup(text),
                     "Record again, and stop the recorder with SIGINT or SIGTERM");
    else
        findings_add(losses, "size_limit", 1, xstrdup(text), "Raise --max-size, or trace less");
}

/* The gaps of one kind share a finding, which has the text of the first. */
static void add_known_gaps(finding_list *findings, const known_gap_list *gaps)
{
    AUTO_FREE bool *is_added = xcalloc(gaps->count + 1, sizeof *is_added);

    for (size_t first = 0; first < gaps->count; first++) {
        const struct known_gap *gap = &gaps->items[first];
        uint64_t count = 0;

        if (is_added[first])
            continue;
        for (size_t i = first; i < gaps->count; i++) {
            if (streq(gaps->items[i].kind, gap->kind)) {
                is_added[i] = true;
                count += MAX(gaps->items[i].count, 1);
            }
        }
        findings_add(findings, gap->kind, count,
                     count > 1 ? xasprintf("%s (%" PRIu64 " in all)", gap->text, count)
                               : xstrdup(gap->text),
                     *gap->remedy ? gap->remedy : NULL);
    }
}

void losses_add_of_trace(finding_list *losses, const struct recording *recording)
{
    const struct annotations *annotations = &recording_metadata(recording)->annotations;

    /* A file that ends early lacks the trace of its last AUX records for that reason. */
    const bool is_cut = recording_ending(recording) || annotations->end.reason == END_WRITE_ERROR ||
                        annotations->end.reason == END_KILLED;
    const struct loss missing = {"missing",
                                 is_cut ? 0 : recording->index.missing_bytes,
                                 "the file lacks",
                                 "byte",
                                 " of trace that AUX records announce",
                                 "The recorder did not drain them. Record again"};

    add_early_end(losses, recording);
    losses_add_aux_causes(losses, recording, true);
    add_known_gaps(losses, &annotations->gaps);
    add_losses(losses, &missing, 1);
}

static void add_lost_records(finding_list *findings, const struct recording *recording)
{
    const struct sideband *sideband = &recording->sideband;
    const struct loss losses[] = {
        {"sideband", sideband->lost_records, "the kernel dropped", "sample or sideband record", "",
         "Raise data_size (-m SIZE)"},
        /* perf ends a file with LOST_SAMPLES records that repeat the total of the LOST records. */
        {"samples", sideband->lost_records ? 0 : sideband->lost_samples, "the PMU dropped",
         "sample", "", "Raise the period (-c), or data_size (-m SIZE)"},
        {"cut_part", recording->input.cut_parts, "the end is missing from", "data.N file", "",
         "Copy the directory again, or record again"},
        {"undescribed", sideband->lost_records ? recording->index.undescribed_bytes : 0,
         "no AUX record describes", "byte", " of trace",
         "Those bytes are not decoded. Raise data_size (-m SIZE), since the records were dropped"},
    };

    add_losses(findings, losses, COUNT_OF(losses));
    if (recording->input.lacks_compressed)
        findings_add(findings, "compressed", 1, xstrdup("some compressed records cannot be read"),
                     "They may report further losses. Record without -z");
}

static uint64_t count_rows_without_sync(const struct recording *recording,
                                        const struct summary_stats *stats, const char *role)
{
    const struct kind_set syncs = kind_set_of_role(recording, role);
    uint64_t count = 0;

    /* A trace without any sync point is empty, which the verdict says. */
    if (!stats_row_packets_in(&stats->total, &syncs))
        return 0;
    array_each (row, &stats->rows)
        count += stats_row_packet_count(row) && !stats_row_packets_in(row, &syncs);
    return count;
}

/* A hardware trace that --switch-output has cut resumes at an arbitrary byte. */
static uint64_t count_cut_streams(const struct recording *recording)
{
    const struct decoder *decoder = recording->decoder;
    uint64_t count = 0;

    if (recording->info.snapshots || decoder->fragments || !decoder->stats.roles.flow ||
        !decoder->stats.roles.sync)
        return 0;
    array_each (stream, &recording->index.streams) {
        const struct chunk *first = &recording->index.chunks.items[stream->first_chunk];

        count += first->stream_offset && !first->in_sample;
    }
    return count;
}

static void add_decoded_losses(finding_list *findings, const struct recording *recording,
                               const struct summary_stats *stats)
{
    const struct packet_roles roles = recording->decoder->stats.roles;
    const struct loss losses[] = {
        {"overflow", summary_stats_count(recording, stats, roles.overflow),
         "the CPU dropped packets", "time", "",
         "Ask for fewer kinds of packet; a larger buffer does not help"},
        {"undecodable",
         stats_row_packets(&stats->total, PACKET_BAD) - stats->cut_bytes +
             summary_stats_count(recording, stats, roles.malformed),
         "auxcap could not decode", "byte", "",
         "The trace is damaged; \"auxcap dump\" shows where"},
        {"no_sync", count_rows_without_sync(recording, stats, roles.sync),
         "there are bytes but no sync point in", "stream", "",
         "A decoder cannot use those bytes. Ask for sync points more often"},
        {"cut_start", count_cut_streams(recording),
         "the trace before the first sync point cannot be decoded in", "stream",
         " that began in an earlier file", "Record into one file, or take snapshots with -S"},
    };

    add_losses(findings, losses, COUNT_OF(losses));
}

void losses_add_others(finding_list *losses, const struct recording *recording,
                       const struct summary_stats *stats)
{
    add_lost_records(losses, recording);
    if (stats->decoded)
        add_decoded_losses(losses, recording, stats);
}
