/* Writes the amount of trace in each buffer, and over time. */
#include "pmu/base/text.h"
#include "src/report/summary/summary.h"
#include "src/report/summary/text/chart.h"

#include <inttypes.h>
#include <stdio.h>

enum { ROWS_SHOWN = 16, EVENTS_SHOWN = 16 };

static struct chart_text span_text(struct time_span span, enum time_unit unit)
{
    struct chart_text text = {"-"};

    if (span.known && unit == TIME_IN_NANOSECONDS)
        text = chart_duration(span.last - span.first);
    else if (span.known)
        snprintf(text.text, sizeof text.text, "%" PRIu64 " %s", span.last - span.first,
                 unit == TIME_IN_TICKS ? "ticks" : "bytes");
    return text;
}

static void show_events(const struct metadata *metadata, struct outbuf *out)
{
    AUTO_FREE char *events = NULL;

    for (size_t i = 0; i < metadata->events.count && i < EVENTS_SHOWN; i++) {
        if (metadata->events.items[i].name)
            text_join(&events, ", ", "%s", metadata->events.items[i].name);
    }
    if (events)
        outbuf_line(out, "Events: %s%s", events,
                    metadata->events.count > EVENTS_SHOWN ? ", ..." : "");
}

/* Sorts the rows that lost trace first, and then by size. */
static int by_interest(const void *left_pointer, const void *right_pointer)
{
    const struct stats_row *left = *(const struct stats_row *const *)left_pointer;
    const struct stats_row *right = *(const struct stats_row *const *)right_pointer;
    int order = compare_u64(right->gaps, left->gaps);

    order = order ? order : compare_u64(right->aux_bytes, left->aux_bytes);
    return order ? order : compare_u64((uintptr_t)left, (uintptr_t)right);
}

static void show_row(const struct summary *summary, const struct stats_row *row,
                     const struct kind_set *syncs, struct outbuf *out)
{
    const int32_t number = row->key.cpu >= 0 ? row->key.cpu : row->key.tid;
    AUTO_FREE char *key = number >= 0 ? xasprintf("%" PRId32, number) : xstrdup("-");
    AUTO_FREE char *sync_points =
        syncs ? xasprintf("%" PRIu64, stats_row_packets_in(row, syncs)) : xstrdup("-");

    outbuf_line(
        out, "%8s %14" PRIu64 " %14" PRIu64 " %12" PRIu64 " %12s %18s", key, row->aux_bytes,
        stats_row_packet_count(row), row->gaps, sync_points,
        span_text((struct time_span){row->span.known, 0, row->time_covered}, summary->stats.unit)
            .text);
}

static void show_rows(const struct summary *summary, struct outbuf *out)
{
    const struct summary_stats *stats = &summary->stats;
    const char *role = stats->decoded ? summary->recording->decoder->stats.roles.sync : NULL;
    const struct kind_set syncs = kind_set_of_role(summary->recording, role);
    ARRAY_OF(const struct stats_row *) sorted = {0};
    const char *last_label = "";

    array_each (row, &stats->rows)
        *array_push(&sorted) = row;
    array_sort(&sorted, by_interest);
    array_each (row, &stats->rows) {
        const char *label = row->key.tid >= 0 ? "Thread" : "CPU";

        if (sorted.count > ROWS_SHOWN && by_interest(&row, &sorted.items[ROWS_SHOWN]) >= 0)
            continue;
        if (!streq(label, last_label))
            outbuf_line(out, "%8s %14s %14s %12s %12s %18s", label, "Bytes", "Packets", "Gaps",
                        "Sync points", "Time covered");
        last_label = label;
        show_row(summary, row, role ? &syncs : NULL, out);
    }
    if (sorted.count > ROWS_SHOWN)
        outbuf_line(out, "%8s and %zu smaller, which --json lists", "...",
                    sorted.count - ROWS_SHOWN);
    free(sorted.items);
}

static void show_histogram(const struct summary *summary, bool utf8, struct outbuf *out)
{
    enum time_unit unit;
    const struct histogram *histogram = summary_histogram(summary, &unit);
    const struct histogram_columns columns = histogram_to_columns(histogram);
    const struct chart_text losses = chart_losses(&columns);
    const struct chart_text span =
        span_text((struct time_span){true, histogram->first, histogram->last}, unit);

    if (columns.count < 2)
        return;
    /* Without timestamps the axis is the position in the trace, so the volume would be flat. */
    if (unit != TIME_IN_BYTES)
        outbuf_line(out, "%8s [%s] %s", summary->stats.histogram.bins ? "Volume" : "Samples",
                    chart_volume(&columns, utf8).text, span.text);
    if (strchr(losses.text, 'x'))
        outbuf_line(out, "%8s [%s] %s", "Loss", losses.text,
                    unit == TIME_IN_BYTES ? span.text : "");
}

void summary_buffers(const struct summary *summary, const struct summary_view *view,
                     struct outbuf *out)
{
    if (view->verbose) {
        show_events(recording_metadata(summary->recording), out);
        show_rows(summary, out);
    }
    if (view->verbose || summary->verdict.losses.count)
        show_histogram(summary, view->utf8, out);
}
