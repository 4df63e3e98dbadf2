/* Writes a summary as JSON. docs/json.md describes the keys. */
#include "src/util/json.h"
#include "src/report/summary/ending.h"
#include "src/report/summary/summary.h"
#include "src/report/summary/thread_names.h"
#include "src/report/summary/triggers.h"

#include <stdio.h>

static const char *const unit_names[] = {"ns", "ticks", "bytes"};

/* Frees the items of `counts`. */
static void write_named_counts(struct json *json, const char *key, named_count_list counts)
{
    json_open_object(json, key);
    array_each (item, &counts)
        json_number(json, item->name, item->count);
    json_close_object(json);
    free(counts.items);
}

static void write_findings(struct json *json, const char *key, const finding_list *findings)
{
    json_open_array(json, key);
    array_each (finding, findings) {
        json_open_object(json, NULL);
        json_string(json, "kind", finding->kind);
        json_number(json, "count", finding->count);
        json_string(json, "message", finding->text);
        json_string(json, "remedy", finding->remedy);
        json_close_object(json);
    }
    json_close_array(json);
}

static void write_verdict(struct json *json, const struct verdict *verdict)
{
    json_string(json, "verdict", verdict_name(verdict->kind));
    json_string(json, "reason", verdict->reason.kind);
    json_string(json, "message", verdict->reason.text);
    json_string(json, "remedy", verdict->reason.remedy);
    write_findings(json, "losses", &verdict->losses);
    write_findings(json, "notes", &verdict->notes);
}

static void write_function(struct json *json, const struct location *location)
{
    json_string(json, "symbol", location->symbol);
    json_string(json, "file", location->binary ? location->binary->path : NULL);
}

static void write_location(struct json *json, const struct location *location)
{
    json_hex(json, "address", location->address);
    write_function(json, location);
    if (location->symbol)
        json_hex(json, "symbol_offset", location->symbol_offset);
    if (location->binary && location->binary->kind != BINARY_KERNEL)
        json_hex(json, "file_offset", location->offset);
}

static void write_last_targets(struct json *json, const struct summary *summary,
                               const struct stats_row *row)
{
    const table_entry_list *targets =
        row ? &summary->tables.last_targets.items[row - summary->stats.rows.items]
            : &(table_entry_list){0};

    json_open_array(json, "last_targets");
    array_each (target, targets) {
        json_open_object(json, NULL);
        json_string(json, "packet", target->label);
        write_location(json, target->location);
        json_close_object(json);
    }
    json_close_array(json);
}

/* `syncs` is NULL for a format without sync points. */
static void write_counts(struct json *json, const struct summary *summary,
                         const struct stats_row *row, const struct kind_set *syncs)
{
    json_number(json, "aux_bytes", row->aux_bytes);
    json_number(json, "skipped_bytes", row->skipped_bytes);
    write_named_counts(json, "packets", summary_packet_counts(summary->recording, row));
    json_number_if(json, "sync_points", syncs, syncs ? stats_row_packets_in(row, syncs) : 0);
    json_number_if(json, "time_start", row->span.known, row->span.first);
    json_number_if(json, "time_covered", row->span.known, row->time_covered);
    json_number(json, "gaps", row->gaps);
    json_number(json, "truncated", row->truncated);
    json_number(json, "partial", row->partial);
    json_number(json, "collisions", row->collisions);
}

static void write_rows(struct json *json, const struct summary *summary, bool cpus,
                       const struct kind_set *syncs)
{
    json_open_array(json, cpus ? "cpus" : "threads");
    array_each (row, &summary->stats.rows) {
        const int32_t number = cpus ? row->key.cpu : row->key.tid;

        if (number < 0)
            continue;
        json_open_object(json, NULL);
        json_signed(json, cpus ? "cpu" : "tid", number);
        write_counts(json, summary, row, syncs);
        write_last_targets(json, summary, row);
        json_close_object(json);
    }
    json_close_array(json);
}

static void write_stats(struct json *json, const struct summary *summary)
{
    const struct summary_stats *stats = &summary->stats;
    const char *role = stats->decoded ? summary->recording->decoder->stats.roles.sync : NULL;
    const struct kind_set syncs = kind_set_of_role(summary->recording, role);

    json_string(json, "time_unit", stats->total.span.known ? unit_names[stats->unit] : NULL);
    write_counts(json, summary, &stats->total, role ? &syncs : NULL);
    write_last_targets(json, summary, summary_stats_find_row(stats, stats->last_key));
    write_rows(json, summary, true, role ? &syncs : NULL);
    write_rows(json, summary, false, role ? &syncs : NULL);
}

static void write_columns(struct json *json, const struct histogram *histogram, const char *unit)
{
    const struct histogram_columns columns = histogram_to_columns(histogram);

    if (!columns.count) {
        json_string(json, "timeline", NULL);
        return;
    }
    json_open_object(json, "timeline");
    json_string(json, "unit", unit);
    json_number(json, "start", columns.start);
    json_number(json, "step", columns.width);
    json_open_array(json, "volume");
    for (size_t i = 0; i < columns.count; i++)
        json_number(json, NULL, columns.items[i].volume);
    json_close_array(json);
    json_open_array(json, "losses");
    for (size_t i = 0; i < columns.count; i++)
        json_number(json, NULL, columns.items[i].losses);
    json_close_array(json);
    json_close_object(json);
}

static void write_exactness(struct json *json, const struct top_counts *top)
{
    json_bool(json, "estimated", top->estimated);
    json_number(json, "shortfall", top->error_bound);
}

static void write_entry(struct json *json, const struct metric *metric,
                        const struct table_entry *entry)
{
    json_open_object(json, NULL);
    if (entry->location)
        write_location(json, entry->location);
    else
        json_string(json, metric->style == METRIC_DATA ? "address" : "name", entry->label);
    json_number(json, "count", metric->style == METRIC_RATES ? entry->weight : entry->count);
    if (metric->style == METRIC_RATES)
        json_number(json, "of", entry->count);
    if (metric->by_cycles)
        json_number(json, "cycles", entry->weight);
    json_close_object(json);
}

static void write_table(struct json *json, const struct metric_table *table)
{
    const struct metric *metric = table->metric;

    json_open_object(json, metric->key);
    if (metric->style != METRIC_RATES)
        json_number(json, "count", table->top->total_count);
    if (metric->by_cycles)
        json_number(json, "cycles", table->top->total_weight);
    for (size_t i = 0; metric->style == METRIC_LATENCY && i < TABLE_PERCENTILE_COUNT; i++) {
        char key[16];

        snprintf(key, sizeof key, "p%u", table_percents[i]);
        json_number_if(json, key, table->entries.count, table->percentiles[i]);
    }
    write_exactness(json, table->top);
    json_open_array(json, "entries");
    array_each (entry, &table->entries)
        write_entry(json, metric, entry);
    json_close_array(json);
    json_close_object(json);
}

static void write_samples(struct json *json, const struct summary *summary, size_t event)
{
    const struct summary_tables *tables = &summary->tables;
    const struct event_samples *samples =
        event < tables->samples.count ? &tables->samples.items[event] : &(struct event_samples){0};

    json_number(json, "samples", samples->count);
    json_open_object(json, "functions");
    write_exactness(json, &summary->samples->addresses);
    json_open_array(json, "entries");
    array_each (function, &samples->functions) {
        json_open_object(json, NULL);
        write_function(json, function->location);
        json_number(json, "count", function->count);
        json_close_object(json);
    }
    json_close_array(json);
    json_close_object(json);
}

static void write_origin(struct json *json, const struct summary *summary)
{
    const struct metadata *metadata = recording_metadata(summary->recording);

    json_string(json, "arch", metadata->arch);
    json_string(json, "hostname", metadata->hostname);
    json_string(json, "kernel", metadata->kernel);
    json_open_array(json, "events");
    array_each (event, &metadata->events) {
        json_open_object(json, NULL);
        json_string(json, "name", event->name);
        json_string(json, "pmu", metadata_pmu_name(metadata, event->type));
        json_number(json, "type", event->type);
        json_hex(json, "config", event->config);
        write_samples(json, summary, (size_t)(event - metadata->events.items));
        json_close_object(json);
    }
    json_close_array(json);
}

static void write_counters(struct json *json, const struct recording *recording,
                           const struct summary_stats *stats)
{
    json_open_array(json, "counters");
    for (size_t stream = 0; stream < stats->counters.count; stream++) {
        array_each (total, &stats->counters.items[stream].totals) {
            json_open_object(json, NULL);
            json_signed(json, "buffer_cpu", recording->index.streams.items[stream].key.cpu);
            if (total->key == COUNTER_CYCLES)
                json_string(json, "event", "cycles");
            else
                json_hex(json, "event", total->key);
            json_open_array(json, "totals");
            array_each (sum, &total->by_cpu)
                json_number(json, NULL, *sum);
            json_close_array(json);
            write_columns(json, &total->by_sample, "samples");
            json_close_object(json);
        }
    }
    json_close_array(json);
}

static void write_end(struct json *json, const struct summary *summary)
{
    const struct recording_end *end = &recording_metadata(summary->recording)->annotations.end;

    if (end->reason == END_NOT_STORED) {
        json_string(json, "end", NULL);
        return;
    }
    json_open_object(json, "end");
    ending_json(end, summary_signalled_thread(summary), json);
    if (end->reason == END_SIGNAL)
        explanation_crash_json(&summary->explanation, json);
    json_close_object(json);
}

static void write_file(struct json *json, const struct recording *recording)
{
    AUTO_FREE char *title = recording_title(recording);

    json_string(json, "file", recording->input.path);
    json_bool(json, "complete", !recording_ending(recording));
    json_number_if(json, "intact_bytes", recording_ending(recording),
                   recording->input.reader.ends_at);
    json_string(json, "family", recording->decoder ? recording->decoder->name : NULL);
    json_string(json, "title", recording->has_trace ? title : NULL);
    json_bool(json, "software", recording->info.software);
    json_bool(json, "snapshots", recording->info.snapshots);
    json_bool(json, "filtered", recording->info.filtered);
    json_number(json, "missing_bytes", recording->index.missing_bytes);
    json_number(json, "undescribed_bytes", recording->index.undescribed_bytes);
    json_number(json, "repeated_bytes", recording->index.repeated_bytes);
    write_named_counts(json, "records", summary_record_counts(recording));
    json_number(json, "unknown_records", recording->sideband.unknown_records);
    json_number(json, "lost_records", recording->sideband.lost_records);
}

void summary_json(const struct summary *summary, struct json *json)
{
    enum time_unit unit;
    const struct histogram *histogram = summary_histogram(summary, &unit);

    write_verdict(json, &summary->verdict);
    json_string(json, "next", summary->next_steps.items[0]);
    json_open_array(json, "next_commands");
    array_each (command, &summary->next_steps)
        json_string(json, NULL, *command);
    json_close_array(json);
    write_end(json, summary);
    triggers_json(summary, json);
    explanation_functions_json(&summary->explanation, json);
    thread_names_json(summary->recording, json);
    write_file(json, summary->recording);
    write_origin(json, summary);
    write_stats(json, summary);
    write_columns(json, histogram, unit_names[unit]);
    array_each (table, &summary->tables.metrics)
        write_table(json, table);
    write_counters(json, summary->recording, &summary->stats);
}
