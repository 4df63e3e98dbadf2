/* Writes a summary's tables of packets, metrics, counters and samples. */
#include "pmu/base/text.h"
#include "src/report/summary/summary.h"
#include "src/report/summary/text/chart.h"

#include <inttypes.h>
#include <sys/param.h>

enum {
    BAR_WIDTH = 12,
    PACKET_BARS = 4,
    ENTRIES_SHOWN = 5,
    FEWER_ENTRIES = 3,
    EVENTS_SHOWN = 4,
};

struct screen {
    const struct summary *summary;
    bool utf8, verbose;
    struct outbuf *out;
};

static void show_bar(const struct screen *screen, uint64_t part, uint64_t whole, const char *label)
{
    outbuf_line(screen->out, "  %6s %s %10" PRIu64 "  %s", chart_percent(part, whole).text,
                chart_bar(part, whole, BAR_WIDTH, screen->utf8).text, part, label);
}

/* Writes a list such as "A 3, B 2", starting at index `first`. Frees the items of `counts`. */
static void show_list(struct outbuf *out, const char *lead, named_count_list counts, size_t first)
{
    AUTO_FREE char *text = NULL;

    for (size_t i = first; i < counts.count; i++)
        text_join(&text, ", ", "%s %" PRIu64, counts.items[i].name, counts.items[i].count);
    if (text) {
        outbuf_text(out, lead);
        outbuf_hanging(out, (int)strlen(lead), text);
    }
    free(counts.items);
}

static void show_packets(const struct screen *screen)
{
    const struct summary *summary = screen->summary;
    const named_count_list counts =
        summary_packet_counts(summary->recording, &summary->stats.total);

    /* Bars are drawn only for branch trace. In other formats the mix of packets says little. */
    const bool with_bars = counts.count > 1 && summary->recording->decoder->exports.needs_code;
    if (with_bars)
        outbuf_text(screen->out, "Packets:\n");
    for (size_t i = 0; with_bars && i < MIN(counts.count, PACKET_BARS); i++)
        show_bar(screen, counts.items[i].count, stats_row_packet_count(&summary->stats.total),
                 counts.items[i].name);
    show_list(screen->out, with_bars ? "  " : "Packets: ", counts, with_bars ? PACKET_BARS : 0);
}

static const char *file_name(const struct binary *binary)
{
    const char *slash = strrchr(binary->path, '/');

    if (binary->anchor)
        return "kernel";
    return slash && !startswith(binary->path, "//") ? slash + 1 : binary->path;
}

/* Returns text such as "0x401005 main+0x5 (a.out)". The caller frees the text. */
static char *location_text(const struct location *location)
{
    char *text = xasprintf("0x%" PRIx64, location->address);

    if (location->symbol)
        text_append(&text, " %s", location->symbol);
    if (location->symbol && location->symbol_offset)
        text_append(&text, "+%#" PRIx64, location->symbol_offset);
    if (location->binary && (location->symbol || location->binary->kind == BINARY_KERNEL))
        text_append(&text, " (%s)", file_name(location->binary));
    else if (location->binary)
        text_append(&text, " (%s+%#" PRIx64 ")", file_name(location->binary), location->offset);
    return text;
}

static void show_estimate(struct outbuf *out, const struct top_counts *top)
{
    if (top->estimated)
        outbuf_format(out, " (estimated: each may lack up to %" PRIu64 ")", top->error_bound);
    outbuf_text(out, ":\n");
}

static void show_entry(const struct screen *screen, const struct metric_table *table,
                       const struct table_entry *entry)
{
    AUTO_FREE char *label =
        entry->location ? location_text(entry->location) : xstrdup(entry->label);

    if (table->metric->style == METRIC_RATES) {
        text_append(&label, ", of %" PRIu64, entry->count);
        show_bar(screen, entry->weight, entry->count, label);
    } else if (table->metric->by_cycles) {
        text_append(&label, ", %" PRIu64 " sample%s", entry->count, text_plural(entry->count));
        show_bar(screen, entry->weight, table->top->total_weight, label);
    } else {
        show_bar(screen, entry->count, table->top->total_count, label);
    }
}

/* "Title: a 70.0%, b 30.0%" */
static void show_in_one_line(const struct screen *screen, const struct metric_table *table)
{
    const bool is_rates = table->metric->style == METRIC_RATES;
    AUTO_FREE char *text = NULL;

    for (size_t i = 0; i < MIN(table->entries.count, ENTRIES_SHOWN); i++) {
        const struct table_entry *entry = &table->entries.items[i];

        text_join(&text, ", ", "%s %s", entry->label,
                  is_rates ? chart_percent(entry->weight, entry->count).text
                           : chart_percent(entry->count, table->top->total_count).text);
    }
    outbuf_line(screen->out, ": %s", text);
}

static void show_table(const struct screen *screen, const struct metric_table *table)
{
    const bool is_latency = table->metric->style == METRIC_LATENCY;
    const size_t shown = MIN(table->entries.count, !screen->verbose ? FEWER_ENTRIES
                                                   : is_latency     ? TABLE_ENTRY_LIMIT
                                                                    : ENTRIES_SHOWN);

    if (!shown)
        return;
    outbuf_text(screen->out, table->metric->title);
    for (size_t i = 0; is_latency && i < TABLE_PERCENTILE_COUNT; i++)
        outbuf_format(screen->out, "%sp%u %" PRIu64 "%s", i ? ", " : " (", table_percents[i],
                      table->percentiles[i], i + 1 == TABLE_PERCENTILE_COUNT ? ")" : "");
    if (!screen->verbose && is_latency) {
        outbuf_text(screen->out, "\n");
        return;
    }
    if (!screen->verbose && table->metric->write_label) {
        show_in_one_line(screen, table);
        return;
    }
    show_estimate(screen->out, table->top);
    for (size_t i = 0; i < shown; i++)
        show_entry(screen, table, &table->entries.items[i]);
}

static void show_last_targets(const struct screen *screen)
{
    const struct summary_stats *stats = &screen->summary->stats;
    const struct stats_row *row = summary_stats_find_row(stats, stats->last_key);

    if (!row || !row->last.count)
        return;

    const table_entry_list *targets =
        &screen->summary->tables.last_targets.items[row - stats->rows.items];
    outbuf_text(screen->out, "Last branch targets");
    if (row->key.cpu >= 0 || row->key.tid >= 0)
        outbuf_format(screen->out, " of %s %" PRId32, row->key.cpu >= 0 ? "CPU" : "thread",
                      MAX(row->key.cpu, row->key.tid));
    outbuf_text(screen->out, ", the newest last:\n");
    for (size_t i = targets->count - MIN(targets->count, ENTRIES_SHOWN); i < targets->count; i++) {
        AUTO_FREE char *text = location_text(targets->items[i].location);

        outbuf_line(screen->out, "  %-7s %s", targets->items[i].label, text);
    }
}

static void show_functions(const struct screen *screen, const struct event_samples *samples)
{
    for (size_t i = 0; i < MIN(samples->functions.count, ENTRIES_SHOWN); i++) {
        const struct table_entry *entry = &samples->functions.items[i];
        const struct location *location = entry->location;
        AUTO_FREE char *label = xstrdup(location->symbol ?: "?");

        if (location->binary)
            text_append(&label, " (%s)", file_name(location->binary));
        show_bar(screen, entry->count, samples->count, label);
    }
}

static void show_samples(const struct screen *screen)
{
    const struct recording *recording = screen->summary->recording;
    size_t shown = 0;

    for (size_t i = 0; i < screen->summary->tables.samples.count; i++) {
        const struct event_samples *samples = &screen->summary->tables.samples.items[i];
        const char *name = recording_metadata(recording)->events.items[i].name;

        if (!samples->count)
            continue;
        outbuf_format(screen->out, "%" PRIu64 " sample%s of %s", samples->count,
                      text_plural(samples->count), name ?: "an event without a name");
        if (shown++ >= EVENTS_SHOWN || !samples->functions.count) {
            outbuf_text(screen->out, "\n");
            continue;
        }
        show_estimate(screen->out, &screen->summary->samples->addresses);
        show_functions(screen, samples);
    }
}

static char *event_text(const struct counter_total *total)
{
    return total->key == COUNTER_CYCLES ? xstrdup("cycles") : xasprintf("0x%04x", total->key);
}

/* Writes a row for each CPU, with a column for each of `count` events. */
static void show_counter_columns(const struct counter_total *totals, size_t count,
                                 struct outbuf *out)
{
    outbuf_format(out, "%8s", "CPU");
    for (const struct counter_total *total = totals; total < totals + count; total++) {
        AUTO_FREE char *event = event_text(total);

        outbuf_format(out, " %14s", event);
    }
    for (size_t cpu = 0; cpu < totals->by_cpu.count; cpu++) {
        outbuf_text(out, "\n");
        outbuf_format(out, "%8zu", cpu);
        for (const struct counter_total *total = totals; total < totals + count; total++)
            outbuf_format(out, " %14" PRIu64,
                          cpu < total->by_cpu.count ? total->by_cpu.items[cpu] : 0);
    }
    outbuf_text(out, "\n");
}

static void show_counters(const struct screen *screen, const struct counters *counters, int32_t cpu)
{
    enum { COLUMNS = 6 };
    const size_t count = counters->totals.count;
    struct outbuf *out = screen->out;

    for (size_t first = 0; first < count; first += COLUMNS) {
        outbuf_text(out, "Totals by event, with the CPUs numbered within their die");
        if (screen->summary->recording->index.streams.count > 1)
            outbuf_format(out, ", that of CPU %" PRId32, cpu);
        outbuf_text(out, ":\n");
        show_counter_columns(counters->totals.items + first, MIN(count - first, COLUMNS), out);
    }
    if (count)
        outbuf_text(out, "Each event from the first sample to the last, and its total:\n");
    array_each (total, &counters->totals) {
        const struct histogram_columns columns = histogram_to_columns(&total->by_sample);
        AUTO_FREE char *event = event_text(total);
        uint64_t sum = 0;

        array_each (part, &total->by_cpu)
            sum += *part;
        outbuf_line(out, "%8s [%s] %" PRIu64, event, chart_volume(&columns, screen->utf8).text,
                    sum);
    }
}

void summary_content(const struct summary *summary, const struct summary_view *view,
                     struct outbuf *out)
{
    const struct screen screen = {summary, view->utf8, view->verbose, out};
    const struct recording *recording = summary->recording;

    if (view->verbose)
        show_packets(&screen);
    array_each (table, &summary->tables.metrics)
        show_table(&screen, table);
    if (view->verbose)
        show_last_targets(&screen);
    for (size_t stream = 0; stream < summary->stats.counters.count; stream++)
        show_counters(&screen, &summary->stats.counters.items[stream],
                      recording->index.streams.items[stream].key.cpu);
    show_samples(&screen);
    if (view->verbose)
        show_list(out, "Records: ", summary_record_counts(recording), 0);
}
