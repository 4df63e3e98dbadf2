/* Writes a summary's text, in the order in which a user asks. Without -v it fits on one screen. */
#include "pmu/base/text.h"
#include "src/report/dump.h"
#include "src/report/summary/ending.h"
#include "src/report/summary/text/chart.h"
#include "src/report/summary/thread_names.h"
#include "src/report/summary/triggers.h"

#include <inttypes.h>

/* The fewer rows are for a screen that has a crash, snapshots or tables too. */
enum { PACKETS_SHOWN = 10, FEWER_PACKETS = 3, FUNCTIONS_SHOWN = 5, FEWER_FUNCTIONS = 3 };

/* The words are about the trace, so that nobody takes them for a verdict on the program. */
static const char *verdict_word(enum verdict_kind kind)
{
    return kind == VERDICT_GOOD ? "complete" : verdict_name(kind);
}

static void show_finding(struct outbuf *out, const char *lead, const struct finding *finding)
{
    AUTO_FREE char *text = xasprintf("%s %s.", lead, finding->text);
    AUTO_FREE char *remedy = finding->remedy ? xasprintf("%s.", finding->remedy) : xstrdup("");

    if (*remedy && strlen(text) + strlen(remedy) < OUTBUF_LINE_WIDTH) {
        outbuf_line(out, "%s %s", text, remedy);
        return;
    }
    outbuf_line(out, "%s", text);
    if (*remedy)
        outbuf_wrapped(out, 2, remedy);
}

static void show_losses(const struct verdict *verdict, size_t first, struct outbuf *out)
{
    for (size_t i = first; i < verdict->losses.count; i++)
        show_finding(out, "Loss:", &verdict->losses.items[i]);
}

void summary_losses(const struct summary *summary, struct outbuf *out)
{
    show_losses(&summary->verdict, 0, out);
}

/* NULL if the file stores no end. The caller frees the text. */
static char *end_sentence(const struct summary *summary)
{
    const int32_t tid = summary_signalled_thread(summary);
    AUTO_FREE char *thread = thread_label(summary->recording, tid, 0);
    char *text = ending_text(&recording_metadata(summary->recording)->annotations.end);

    if (text && tid >= 0)
        text_append(&text, " in %s", thread);
    return text;
}

static void show_verdict(const struct summary *summary, bool verbose, struct outbuf *out)
{
    const struct verdict *verdict = &summary->verdict;
    AUTO_FREE char *lead = xasprintf("Trace: %s.", verdict_word(verdict->kind));

    show_finding(out, lead, &verdict->reason);
    show_losses(verdict, verdict->reason_is_first_loss, out);
    array_each (note, &verdict->notes) {
        /* A note without a remedy only accounts for bytes. */
        if (note->remedy || verbose)
            show_finding(out, "Note:", note);
    }
}

static const char *file_name(const struct recording *recording)
{
    return recording->input.data_path ? recording->input.path : recording->input.file.name;
}

/* "1.5 MiB of Intel PT over 20 ms, 300 samples". The caller frees the text. */
static char *content_text(const struct summary *summary)
{
    const struct recording *recording = summary->recording;
    const struct stats_row *total = &summary->stats.total;
    const uint64_t samples = recording->sideband.record_counts[PERF_RECORD_SAMPLE];
    AUTO_FREE char *title = recording_title(recording);
    char *text = NULL;

    if (recording->has_trace)
        text_append(&text, "%s of %s", number_size_text(recording->index.aux_bytes).text, title);
    if (text && total->time_covered && summary->stats.unit == TIME_IN_NANOSECONDS)
        text_append(&text, " over %s", chart_duration(total->time_covered).text);
    if (samples || !text)
        text_join(&text, ", ", "%" PRIu64 " sample%s", samples, text_plural(samples));
    return text;
}

/* The packets that lead up to the crash, or to the trigger that the screen explains. */
static bool show_last_packets(const struct summary *summary, uint64_t count, struct outbuf *out)
{
    const struct annotations *annotations = &recording_metadata(summary->recording)->annotations;
    const struct explanation *explanation = &summary->explanation;
    const struct stored_trigger *trigger = NULL;

    array_each (stored, &annotations->triggers)
        trigger = stored->cause == CAUSE_END ? trigger : stored;
    trigger = explanation->slow_calls.count ? explanation->slow_calls.items->trigger : trigger;

    const bool has_crashed = annotations->end.reason == END_SIGNAL;
    if (!has_crashed && !trigger)
        return false;

    const int32_t tid = !has_crashed                    ? trigger->tid
                        : explanation->crash.has_thread ? explanation->crash.tid
                                                        : annotations->end.tid;
    AUTO_FREE char *thread = thread_label(summary->recording, tid, 0);
    AUTO_FREE char *title = xasprintf("Last packets%s%s before the %s:", tid >= 0 ? " of " : "",
                                      tid >= 0 ? thread : "", has_crashed ? "signal" : "trigger");
    return dump_recording(
        summary->recording,
        &(struct dump_options){.limit = UINT64_MAX,
                               .tids = {&(uint64_t){(uint32_t)tid}, tid >= 0},
                               .until = has_crashed ? 0 : trigger->time,
                               .last = count,
                               .snapshot = has_crashed ? ALL_SNAPSHOTS : trigger->snapshot,
                               .search_limit =
                                   512 * KIB / (1 + summary->recording->index.streams.count / 8),
                               .title = title},
        out);
}

static void show_packets(const struct summary *summary, const struct summary_view *view,
                         uint64_t count, struct outbuf *out)
{
    if (view->has_packet_count)
        dump_recording(summary->recording, &(struct dump_options){.limit = view->packet_count},
                       out);
    else if (summary->stats.decoded && !show_last_packets(summary, count, out))
        dump_recording(summary->recording,
                       &(struct dump_options){.limit = count, .title = "First packets:"}, out);
}

void summary_text(const struct summary *summary, const struct summary_view *view,
                  struct outbuf *out)
{
    const struct recording *recording = summary->recording;
    const struct explanation *explanation = &summary->explanation;
    const bool is_crowded =
        !view->verbose && (explanation->crash.has_thread || explanation->slow_calls.count ||
                           summary->stats.snapshots.count > 1);
    const bool has_tables = !view->verbose && summary->tables.metrics.count > 1;
    AUTO_FREE char *ending = end_sentence(summary);
    AUTO_FREE char *content = content_text(summary);

    if (ending)
        outbuf_line(out, "%s.", ending);
    show_verdict(summary, view->verbose, out);
    outbuf_line(out, "%s: %s%s", file_name(recording), content,
                recording->info.software ? ", made in software; times include the cost of tracing"
                                         : "");
    summary_buffers(summary, view, out);
    triggers_text(summary, view->verbose, out);
    explanation_crash_text(explanation, view->verbose, out);
    explanation_functions_text(explanation, is_crowded ? FEWER_FUNCTIONS : FUNCTIONS_SHOWN, out);
    summary_content(summary, view, out);
    thread_names_text(recording, out);
    show_packets(summary, view, is_crowded || has_tables ? FEWER_PACKETS : PACKETS_SHOWN, out);
    array_each (command, &summary->next_steps)
        outbuf_line(out, "%s %s",
                    command == summary->next_steps.items ? "Next:" : "  or:", *command);
}

void summary_brief(const struct summary *summary, struct outbuf *out)
{
    const struct verdict *verdict = &summary->verdict;
    const bool has_crashed =
        recording_metadata(summary->recording)->annotations.end.reason == END_SIGNAL;
    const bool has_one_snapshot = summary->stats.snapshots.count == 1;
    AUTO_FREE char *content = content_text(summary);
    AUTO_FREE char *cause =
        has_one_snapshot && !has_crashed
            ? triggers_cause_text(summary, summary->stats.snapshots.items->number)
            : NULL;
    AUTO_FREE char *ending = cause ? xasprintf("Cause: %s", cause) : end_sentence(summary);

    outbuf_line(out, "%s: %s, %s.%s%s%s", file_name(summary->recording),
                verdict_word(verdict->kind), content, ending ? " " : "", ending ?: "",
                ending ? "." : "");
    if (verdict->kind != VERDICT_GOOD && verdict->kind != VERDICT_LOSSY)
        show_finding(out, " ", &verdict->reason);
    for (size_t i = verdict->reason_is_first_loss; i < verdict->losses.count; i++)
        show_finding(out, "  Loss:", &verdict->losses.items[i]);
}
