/* The upper half of a summary's text: the verdict, and how much there is of what. */
#include "pmu/base/number.h"
#include "pmu/base/text.h"
#include "src/report/summary/text/chart.h"
#include "src/report/summary/summary.h"

#include <inttypes.h>
#include <stdio.h>

enum { ROWS_SHOWN = 16, EVENTS_SHOWN = 16 };

static void show_remark(struct out *out, const char *lead, const struct remark *remark)
{
    AUTO_FREE char *text = xasprintf("%s %s.", lead, remark->text);
    AUTO_FREE char *remedy = remark->remedy ? xasprintf("%s.", remark->remedy) : xstrdup("");

    if (strlen(text) + strlen(remedy) < OUT_LINE_WIDTH) {
        out_line(out, "%s %s", text, remedy);
        return;
    }
    out_line(out, "%s", text);
    if (*remedy)
        out_wrapped(out, 2, remedy);
}

void summary_losses(const struct summary *summary, struct out *out)
{
    array_each (loss, &summary->judgement.losses)
        show_remark(out, "Loss:", loss);
}

void summary_verdict(const struct summary *summary, struct out *out)
{
    const struct judgement *judgement = &summary->judgement;
    AUTO_FREE char *lead = xasprintf("Verdict: %s.", verdict_name(judgement->verdict));

    show_remark(out, lead, &judgement->reason);
    summary_losses(summary, out);
    array_each (note, &judgement->notes)
        show_remark(out, "Note:", note);
}

static struct chart_text span_text(struct time_span span, enum time_unit unit)
{
    struct chart_text text = {"-"};

    if (span.known && unit == IN_NANOSECONDS)
        text = duration_text(span.last - span.first);
    else if (span.known)
        snprintf(text.text, sizeof text.text, "%" PRIu64 " %s", span.last - span.first,
                 unit == IN_TICKS ? "ticks" : "bytes");
    return text;
}

static void show_title(const struct summary *summary, struct out *out)
{
    const struct recording *recording = summary->recording;
    const struct metadata *metadata = &recording->reader.metadata;
    const uint64_t packets = row_packet_count(&summary->tally.total);
    const uint64_t samples = recording->record_counts[PERF_RECORD_SAMPLE];
    AUTO_FREE char *title = recording_title(recording);
    AUTO_FREE char *content = NULL;
    AUTO_FREE char *events = NULL;

    if (recording->has_trace)
        text_append(&content, "%s of %s", size_text(recording->aux_bytes).text, title);
    if (recording->decoder)
        text_append(&content, ", %" PRIu64 " packet%s", packets, plural(packets));
    if (samples || !content)
        text_join(&content, ", ", "%" PRIu64 " sample%s", samples, plural(samples));
    out_line(out, "%s: %s", recording->data_path ? recording->path : recording->input.name,
             content);

    for (size_t i = 0; i < metadata->events.count && i < EVENTS_SHOWN; i++) {
        if (metadata->events.items[i].name)
            text_join(&events, ", ", "%s", metadata->events.items[i].name);
    }
    if (recording_is_software(recording))
        out_line(out, "This trace was made in software. Its timestamps give order, not latency.");
    if (events)
        out_line(out, "Events: %s%s", events, metadata->events.count > EVENTS_SHOWN ? ", ..." : "");
}

/* Those that lost trace come first, then the largest. */
static int by_interest(const void *left_pointer, const void *right_pointer)
{
    const struct tally_row *left = *(const struct tally_row *const *)left_pointer;
    const struct tally_row *right = *(const struct tally_row *const *)right_pointer;
    int order = compare_u64(right->truncated, left->truncated);

    order = order ? order : compare_u64(right->aux_bytes, left->aux_bytes);
    return order ? order : compare_u64((uintptr_t)left, (uintptr_t)right);
}

static void show_row(const struct summary *summary, const struct tally_row *row,
                     const struct kind_set *syncs, struct out *out)
{
    const int32_t number = row->owner.cpu >= 0 ? row->owner.cpu : row->owner.tid;
    AUTO_FREE char *owner = number >= 0 ? xasprintf("%" PRId32, number) : xstrdup("-");
    AUTO_FREE char *sync_points =
        syncs ? xasprintf("%" PRIu64, row_packets_in(row, syncs)) : xstrdup("-");

    out_line(out, "%8s %14" PRIu64 " %14" PRIu64 " %12" PRIu64 " %12s %18s", owner, row->aux_bytes,
             row_packet_count(row), row->truncated, sync_points,
             span_text(row->span, summary->tally.unit).text);
}

static void show_rows(const struct summary *summary, struct out *out)
{
    const struct tally *tally = &summary->tally;
    const char *role = tally->decoded ? summary->recording->decoder->roles.sync : NULL;
    const struct kind_set syncs = kinds_in_role(summary->recording, role);
    ARRAY_OF(const struct tally_row *) ranked = {0};
    const char *last_label = "";

    array_each (row, &tally->rows)
        *array_push(&ranked) = row;
    array_sort(&ranked, by_interest);
    array_each (row, &tally->rows) {
        const char *label = row->owner.tid >= 0 ? "Thread" : "CPU";

        if (ranked.count > ROWS_SHOWN && by_interest(&row, &ranked.items[ROWS_SHOWN]) >= 0)
            continue;
        if (!same_text(label, last_label))
            out_line(out, "%8s %14s %14s %12s %12s %18s", label, "Bytes", "Packets", "Buffer full",
                     "Sync points", "Time covered");
        last_label = label;
        show_row(summary, row, role ? &syncs : NULL, out);
    }
    if (ranked.count > ROWS_SHOWN)
        out_line(out, "%8s and %zu smaller, which --json has", "...", ranked.count - ROWS_SHOWN);
    free(ranked.items);
}

static void show_timeline(const struct summary *summary, bool utf8, struct out *out)
{
    enum time_unit unit;
    const struct timeline *timeline = summary_timeline(summary, &unit);
    const struct columns columns = timeline_columns(timeline);
    const struct chart_text losses = loss_text(&columns);
    const struct chart_text span =
        span_text((struct time_span){true, timeline->first, timeline->last}, unit);

    if (columns.count < 2)
        return;
    /* By position, the volume is the same everywhere. */
    if (unit != IN_BYTES)
        out_line(out, "%8s [%s] %s", summary->tally.timeline.bins ? "Volume" : "Samples",
                 volume_text(&columns, utf8).text, span.text);
    if (strchr(losses.text, 'x'))
        out_line(out, "%8s [%s] %s", "Loss", losses.text, unit == IN_BYTES ? span.text : "");
}

void summary_facts(const struct summary *summary, bool utf8, struct out *out)
{
    out_text(out, "\n");
    show_title(summary, out);
    show_rows(summary, out);
    show_timeline(summary, utf8, out);
}

void summary_next_step(const struct summary *summary, struct out *out)
{
    out_text(out, "\n");
    out_line(out, "Next: %s", summary->judgement.next_command);
}
