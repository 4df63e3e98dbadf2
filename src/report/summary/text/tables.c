/* The lower half of a summary's text: what the trace and the samples say. */
#include "pmu/base/text.h"
#include "src/report/summary/text/chart.h"
#include "src/report/summary/summary.h"

#include <inttypes.h>
#include <sys/param.h>

enum {
    BAR_WIDTH = 12,
    PACKET_BARS = 4,
    ENTRIES_SHOWN = 5,
    EVENTS_SHOWN = 4,
    SYMBOL_WIDTH = 48,
};

struct screen {
    const struct summary *summary;
    bool utf8;
    struct out *out;
};

static void show_bar(const struct screen *screen, uint64_t part, uint64_t whole, const char *label)
{
    out_line(screen->out, "  %6s %s %10" PRIu64 "  %s", percent_text(part, whole).text,
             bar_text(part, whole, BAR_WIDTH, screen->utf8).text, part, label);
}

/* "A 3, B 2", from the item `first` on. It frees the list. */
static void show_list(struct out *out, const char *lead, named_count_list counts, size_t first)
{
    AUTO_FREE char *text = NULL;

    for (size_t i = first; i < counts.count; i++)
        text_join(&text, ", ", "%s %" PRIu64, counts.items[i].name, counts.items[i].count);
    if (text) {
        out_text(out, lead);
        out_hanging(out, (int)strlen(lead), text);
    }
    free(counts.items);
}

static void show_packets(const struct screen *screen)
{
    const struct summary *summary = screen->summary;
    const named_count_list counts = packets_by_name(summary->recording, &summary->tally.total);

    /* Where the packets only frame records or readings, their mix says little. */
    const bool with_bars = counts.count > 1 && summary->recording->decoder->needs_code;
    if (with_bars)
        out_text(screen->out, "Packets:\n");
    for (size_t i = 0; with_bars && i < MIN(counts.count, PACKET_BARS); i++)
        show_bar(screen, counts.items[i].count, row_packet_count(&summary->tally.total),
                 counts.items[i].name);
    show_list(screen->out, with_bars ? "  " : "Packets: ", counts, with_bars ? PACKET_BARS : 0);
}

static const char *file_name(const struct binary *binary)
{
    const char *slash = strrchr(binary->path, '/');

    if (text_after(binary->path, "[kernel.kallsyms]"))
        return "kernel";
    return slash && !text_after(binary->path, "//") ? slash + 1 : binary->path;
}

/* "0x401005 main+0x5 (a.out)". The caller frees it. */
static char *location_text(const struct location *location)
{
    char *text = xasprintf("0x%" PRIx64, location->address);

    if (location->symbol)
        text_append(&text, " %.*s", SYMBOL_WIDTH, location->symbol);
    if (location->symbol && location->symbol_offset)
        text_append(&text, "+%#" PRIx64, location->symbol_offset);
    if (location->binary && (location->symbol || location->binary->in_kernel))
        text_append(&text, " (%s)", file_name(location->binary));
    else if (location->binary)
        text_append(&text, " (%s+%#" PRIx64 ")", file_name(location->binary), location->offset);
    return text;
}

static void show_estimate(struct out *out, const struct ranking *ranking)
{
    if (ranking->estimated)
        out_format(out, " (estimated: each may lack up to %" PRIu64 ")", ranking->shortfall);
    out_text(out, ":\n");
}

static void show_entry(const struct screen *screen, const struct table *table,
                       const struct entry *entry)
{
    AUTO_FREE char *label =
        entry->location ? location_text(entry->location) : xstrdup(entry->label);

    if (table->topic->style == TOPIC_RATES) {
        text_append(&label, ", of %" PRIu64, entry->count);
        show_bar(screen, entry->weight, entry->count, label);
    } else if (table->topic->by_cycles) {
        text_append(&label, ", %" PRIu64 " sample%s", entry->count, plural(entry->count));
        show_bar(screen, entry->weight, table->ranking->total_weight, label);
    } else {
        show_bar(screen, entry->count, table->ranking->total_count, label);
    }
}

static void show_table(const struct screen *screen, const struct table *table)
{
    const bool is_latency = table->topic->style == TOPIC_LATENCY;
    const size_t shown = MIN(table->entries.count, is_latency ? ENTRY_LIMIT : ENTRIES_SHOWN);

    if (!shown)
        return;
    out_text(screen->out, table->topic->title);
    for (size_t i = 0; is_latency && i < PERCENTILE_COUNT; i++)
        out_format(screen->out, "%sp%u %" PRIu64 "%s", i ? ", " : " (", content_percents[i],
                   table->percentiles[i], i + 1 == PERCENTILE_COUNT ? ")" : "");
    show_estimate(screen->out, table->ranking);
    for (size_t i = 0; i < shown; i++)
        show_entry(screen, table, &table->entries.items[i]);
}

static void show_last_targets(const struct screen *screen)
{
    const struct tally *tally = &screen->summary->tally;
    const struct tally_row *row = tally_find_row(tally, tally->last_owner);

    if (!row || !row->last.count)
        return;

    const entry_list *targets =
        &screen->summary->content.last_targets.items[row - tally->rows.items];
    out_text(screen->out, "Last branch targets");
    if (row->owner.cpu >= 0 || row->owner.tid >= 0)
        out_format(screen->out, " of %s %" PRId32, row->owner.cpu >= 0 ? "CPU" : "thread",
                   MAX(row->owner.cpu, row->owner.tid));
    out_text(screen->out, ", the newest last:\n");
    for (size_t i = targets->count - MIN(targets->count, ENTRIES_SHOWN); i < targets->count; i++) {
        AUTO_FREE char *text = location_text(targets->items[i].location);

        out_line(screen->out, "  %-7s %s", targets->items[i].label, text);
    }
}

static void show_functions(const struct screen *screen, const struct event_samples *samples)
{
    for (size_t i = 0; i < MIN(samples->functions.count, ENTRIES_SHOWN); i++) {
        const struct entry *entry = &samples->functions.items[i];
        const struct location *location = entry->location;
        AUTO_FREE char *label = xasprintf("%.*s", SYMBOL_WIDTH, text_or(location->symbol, "?"));

        if (location->binary)
            text_append(&label, " (%s)", file_name(location->binary));
        show_bar(screen, entry->count, samples->count, label);
    }
}

static void show_samples(const struct screen *screen)
{
    const struct recording *recording = screen->summary->recording;
    size_t shown = 0;

    for (size_t i = 0; i < screen->summary->content.samples.count; i++) {
        const struct event_samples *samples = &screen->summary->content.samples.items[i];
        const char *name = recording->reader.metadata.events.items[i].name;

        if (!samples->count)
            continue;
        out_format(screen->out, "%" PRIu64 " sample%s of %s", samples->count,
                   plural(samples->count), text_or(name, "an event without a name"));
        if (shown++ >= EVENTS_SHOWN || !samples->functions.count) {
            out_text(screen->out, "\n");
            continue;
        }
        show_estimate(screen->out, &recording->sample_places);
        show_functions(screen, samples);
    }
}

static char *event_text(const struct counter_total *total)
{
    return total->event == COUNTER_CYCLES ? xstrdup("cycles") : xasprintf("0x%04x", total->event);
}

/* A row for each CPU, and a column for each of these events. */
static void show_counter_columns(const struct counter_total *totals, size_t count, struct out *out)
{
    out_format(out, "%8s", "CPU");
    for (const struct counter_total *total = totals; total < totals + count; total++) {
        AUTO_FREE char *event = event_text(total);

        out_format(out, " %14s", event);
    }
    for (size_t cpu = 0; cpu < totals->by_cpu.count; cpu++) {
        out_text(out, "\n");
        out_format(out, "%8zu", cpu);
        for (const struct counter_total *total = totals; total < totals + count; total++)
            out_format(out, " %14" PRIu64,
                       cpu < total->by_cpu.count ? total->by_cpu.items[cpu] : 0);
    }
    out_text(out, "\n");
}

static void show_counters(const struct screen *screen, const struct counters *counters, int32_t cpu)
{
    enum { COLUMNS = 6 };
    const size_t count = counters->totals.count;
    struct out *out = screen->out;

    for (size_t first = 0; first < count; first += COLUMNS) {
        out_text(out, "Totals by event, with the CPUs numbered within their die");
        if (screen->summary->recording->streams.count > 1)
            out_format(out, ", that of CPU %" PRId32, cpu);
        out_text(out, ":\n");
        show_counter_columns(counters->totals.items + first, MIN(count - first, COLUMNS), out);
    }
    if (count)
        out_text(out, "Each event from the first sample to the last, and its total:\n");
    array_each (total, &counters->totals) {
        const struct columns columns = timeline_columns(&total->by_sample);
        AUTO_FREE char *event = event_text(total);
        uint64_t sum = 0;

        array_each (part, &total->by_cpu)
            sum += *part;
        out_line(out, "%8s [%s] %" PRIu64, event, volume_text(&columns, screen->utf8).text, sum);
    }
}

void summary_content(const struct summary *summary, bool utf8, struct out *out)
{
    const struct screen screen = {summary, utf8, out};
    const struct recording *recording = summary->recording;

    if (summary->tally.total.packets.count || !recording->options.raw)
        out_text(out, "\n");
    show_packets(&screen);
    array_each (table, &summary->content.tables)
        show_table(&screen, table);
    show_last_targets(&screen);
    for (size_t stream = 0; stream < summary->tally.counters.count; stream++)
        show_counters(&screen, &summary->tally.counters.items[stream],
                      recording->streams.items[stream].owner.cpu);
    show_samples(&screen);
    show_list(out, "Records: ", records_by_name(recording), 0);
}
