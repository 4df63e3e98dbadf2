/* Decides the verdict. It is good only if all of the trace was read, and nothing is missing. */
#include "src/report/summary/verdict.h"

#include "pmu/base/text.h"
#include "src/report/summary/losses.h"

#include <inttypes.h>

const char *verdict_name(enum verdict_kind kind)
{
    static const char *const names[] = {"good", "lossy", "empty", "unchecked", "unfinished"};

    return names[kind];
}

/* Takes ownership of `text`. */
static struct finding reason(const char *kind, char *text, const char *remedy)
{
    return (struct finding){kind, 1, text, remedy ? xstrdup(remedy) : NULL};
}

/*
 * This function and the next two return a finding without a kind if their verdict does not apply.
 */
static struct finding why_unfinished(const struct recording *recording)
{
    const struct recording_end *end = &recording_metadata(recording)->annotations.end;

    if (!recording_ending(recording))
        return (struct finding){0};

    char *text = xasprintf("The file is intact up to byte %" PRIu64 ": %s",
                           recording->input.reader.ends_at, recording_ending(recording));
    if (end->reason == END_WRITE_ERROR)
        text_append(&text, " (%s)", strerror(end->error));
    return reason("incomplete", text, "Repair it before perf reads it");
}

static struct finding why_unchecked(const struct recording *recording,
                                    const struct summary_stats *stats)
{
    const int read_error = recording->input.file.error ?: recording->input.spool.error;

    if (read_error)
        return reason("unreadable",
                      xasprintf("The file could not be read: %s", strerror(read_error)),
                      "Check the disk, and the free space in TMPDIR");
    if (recording->session_error && recording->index.aux_bytes) {
        const size_t length = text_first_sentence_length(recording->session_error);
        const char *remedy = startswith(recording->session_error + length, ". ");

        return reason(
            "undecodable",
            xasprintf("The trace could not be read: %.*s", (int)length, recording->session_error),
            remedy ?: "Read the file with an auxcap that has the decoder's library");
    }
    if (recording->error)
        return reason("undecodable", xasprintf("The trace could not be read: %s", recording->error),
                      "The trace is damaged, or its start is missing. Record it again");
    if (!recording->decoder && recording->index.aux_bytes)
        return reason("no_decoder", xstrdup("The packets were not checked"),
                      "Decode them with perf");
    if (!recording->decoder || !stats->unclaimed.bytes)
        return (struct finding){0};

    AUTO_FREE char *known = recording->decoder->fragments->list_ids(recording->session);
    return reason(
        "unknown_trace_id",
        xasprintf("%" PRIu64 " bytes carry a trace ID, such as %#x, that belongs to no CPU "
                  "of their buffer. The metadata has these IDs: %s",
                  stats->unclaimed.bytes, stats->unclaimed.first_id, known),
        "The recorder stored the wrong IDs, or another source shared the sink. Record again");
}

/* `cause` is the first loss that can have left the trace empty, or NULL. */
static struct finding why_no_trace(const struct recording *recording, const struct finding *cause)
{
    const struct trace_info *info = &recording->info;

    if (cause)
        return reason("no_trace", xasprintf("The trace is empty: %s", cause->text),
                      cause->remedy ?: "Record again");
    if (info->disabled_cause)
        return reason("tracer_disabled", xasprintf("The trace is empty: %s", info->disabled_cause),
                      info->disabled_remedy);
    if (info->filtered)
        return reason("filter_never_matched", xstrdup("The address filter never matched"),
                      "Check that it names code that ran, in the file that was mapped");
    return reason("no_trace", xstrdup("The trace is empty"),
                  "Check that the command ran on a traced CPU, and in the traced scope");
}

static struct finding why_empty(const struct recording *recording,
                                const struct summary_stats *stats, const struct finding *cause)
{
    const struct packet_roles roles =
        stats->decoded ? recording->decoder->stats.roles : (struct packet_roles){0};
    const struct stats_row *total = &stats->total;
    const bool has_nothing = !total->aux_bytes || (stats->decoded && !total->skipped_bytes &&
                                                   !stats_row_packet_count(total));
    const bool has_no_flow = roles.flow && !summary_stats_count(recording, stats, roles.flow);
    const bool has_no_sync = roles.sync && !summary_stats_count(recording, stats, roles.sync);

    if (!recording->has_trace && !total->aux_bytes) {
        if (recording->sideband.record_counts[PERF_RECORD_SAMPLE])
            return (struct finding){0};
        return cause ? reason("no_samples", xasprintf("There is no sample: %s", cause->text),
                              cause->remedy ?: "Record again")
                     : reason("no_samples", xstrdup("The file has no trace and no samples"),
                              "Record for longer, or sample more often (-F)");
    }
    if (has_nothing || (recording->info.filtered && has_no_flow && !has_no_sync))
        return why_no_trace(recording, cause);
    if (has_no_sync)
        return reason("no_sync",
                      xstrdup("There are bytes but no sync point, where a decoder could start"),
                      "Keep more trace at a time, or ask for sync points more often");
    return (struct finding){0};
}

static bool decide(struct verdict *verdict, enum verdict_kind kind, struct finding why)
{
    verdict->kind = kind;
    verdict->reason = why;
    return why.kind;
}

struct verdict verdict_make(const struct recording *recording, const struct summary_stats *stats)
{
    struct verdict verdict = {0};

    losses_add_of_trace(&verdict.losses, recording);

    const bool has_cause = verdict.losses.count;
    losses_add_others(&verdict.losses, recording, stats);

    const struct finding *cause = has_cause ? verdict.losses.items : NULL;
    if (decide(&verdict, VERDICT_UNFINISHED, why_unfinished(recording)) ||
        decide(&verdict, VERDICT_UNCHECKED, why_unchecked(recording, stats)))
        return verdict;
    if (decide(&verdict, VERDICT_EMPTY, why_empty(recording, stats, cause)))
        verdict.reason_is_first_loss = cause && endswith(verdict.reason.text, cause->text);
    else if (verdict.losses.count)
        decide(&verdict, VERDICT_LOSSY,
               reason("loss", xstrdup("The trace can be used, but parts are missing"),
                      "To get a complete trace, fix the causes below and record again"));
    else
        decide(&verdict, VERDICT_GOOD, reason("no_loss", xstrdup("No loss was reported"), NULL));
    return verdict;
}

void verdict_free(struct verdict *verdict)
{
    finding_free(&verdict->reason);
    findings_free(&verdict->losses);
    findings_free(&verdict->notes);
}
