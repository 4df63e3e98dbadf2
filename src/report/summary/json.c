#include "src/util/json.h"
#include "src/report/summary/summary.h"

#include <stdio.h>

static const char *const unit_names[] = {"ns", "ticks", "bytes"};

/* Frees the list. */
static void write_named_counts(struct json *json, const char *key, named_count_list counts)
{
    json_open_object(json, key);
    array_each (item, &counts)
        json_number(json, item->name, item->count);
    json_close_object(json);
    free(counts.items);
}

static void write_if_known(struct json *json, const char *key, bool known, uint64_t value)
{
    if (known)
        json_number(json, key, value);
    else
        json_string(json, key, NULL);
}

static void write_remarks(struct json *json, const char *key, const remark_list *remarks)
{
    json_open_array(json, key);
    array_each (remark, remarks) {
        json_open_object(json, NULL);
        json_string(json, "kind", remark->kind);
        json_number(json, "count", remark->count);
        json_string(json, "message", remark->text);
        json_string(json, "remedy", remark->remedy);
        json_close_object(json);
    }
    json_close_array(json);
}

static void write_judgement(struct json *json, const struct judgement *judgement)
{
    json_string(json, "verdict", verdict_name(judgement->verdict));
    json_string(json, "reason", judgement->reason.kind);
    json_string(json, "message", judgement->reason.text);
    json_string(json, "remedy", judgement->reason.remedy);
    write_remarks(json, "losses", &judgement->losses);
    write_remarks(json, "notes", &judgement->notes);
    json_string(json, "next", judgement->next_command);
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
    if (location->binary && !location->binary->in_kernel)
        json_hex(json, "file_offset", location->offset);
}

static void write_last_targets(struct json *json, const struct summary *summary,
                               const struct tally_row *row)
{
    const entry_list *targets =
        row ? &summary->content.last_targets.items[row - summary->tally.rows.items]
            : &(entry_list){0};

    json_open_array(json, "last_targets");
    array_each (target, targets) {
        json_open_object(json, NULL);
        json_string(json, "packet", target->label);
        write_location(json, target->location);
        json_close_object(json);
    }
    json_close_array(json);
}

/* `syncs` is NULL for a format that has none. */
static void write_counts(struct json *json, const struct summary *summary,
                         const struct tally_row *row, const struct kind_set *syncs)
{
    json_number(json, "aux_bytes", row->aux_bytes);
    json_number(json, "skipped_bytes", row->skipped_bytes);
    write_named_counts(json, "packets", packets_by_name(summary->recording, row));
    write_if_known(json, "sync_points", syncs, syncs ? row_packets_in(row, syncs) : 0);
    write_if_known(json, "time_start", row->span.known, row->span.first);
    write_if_known(json, "time_covered", row->span.known, row->span.last - row->span.first);
    json_number(json, "truncated", row->truncated);
    json_number(json, "partial", row->partial);
    json_number(json, "collisions", row->collisions);
}

static void write_rows(struct json *json, const struct summary *summary, bool cpus,
                       const struct kind_set *syncs)
{
    json_open_array(json, cpus ? "cpus" : "threads");
    array_each (row, &summary->tally.rows) {
        const int32_t number = cpus ? row->owner.cpu : row->owner.tid;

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

static void write_tally(struct json *json, const struct summary *summary)
{
    const struct tally *tally = &summary->tally;
    const char *role = tally->decoded ? summary->recording->decoder->roles.sync : NULL;
    const struct kind_set syncs = kinds_in_role(summary->recording, role);

    json_string(json, "time_unit", tally->total.span.known ? unit_names[tally->unit] : NULL);
    write_counts(json, summary, &tally->total, role ? &syncs : NULL);
    write_last_targets(json, summary, tally_find_row(tally, tally->last_owner));
    write_rows(json, summary, true, role ? &syncs : NULL);
    write_rows(json, summary, false, role ? &syncs : NULL);
}

static void write_columns(struct json *json, const struct timeline *timeline, const char *unit)
{
    const struct columns columns = timeline_columns(timeline);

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

static void write_exactness(struct json *json, const struct ranking *ranking)
{
    json_bool(json, "estimated", ranking->estimated);
    json_number(json, "shortfall", ranking->shortfall);
}

static void write_entry(struct json *json, const struct topic *topic, const struct entry *entry)
{
    json_open_object(json, NULL);
    if (entry->location)
        write_location(json, entry->location);
    else
        json_string(json, topic->style == TOPIC_DATA ? "address" : "name", entry->label);
    json_number(json, "count", topic->style == TOPIC_RATES ? entry->weight : entry->count);
    if (topic->style == TOPIC_RATES)
        json_number(json, "of", entry->count);
    if (topic->by_cycles)
        json_number(json, "cycles", entry->weight);
    json_close_object(json);
}

static void write_table(struct json *json, const struct table *table)
{
    const struct topic *topic = table->topic;

    json_open_object(json, topic->key);
    if (topic->style != TOPIC_RATES)
        json_number(json, "count", table->ranking->total_count);
    if (topic->by_cycles)
        json_number(json, "cycles", table->ranking->total_weight);
    for (size_t i = 0; topic->style == TOPIC_LATENCY && i < PERCENTILE_COUNT; i++) {
        char key[16];

        snprintf(key, sizeof key, "p%u", content_percents[i]);
        write_if_known(json, key, table->entries.count, table->percentiles[i]);
    }
    write_exactness(json, table->ranking);
    json_open_array(json, "entries");
    array_each (entry, &table->entries)
        write_entry(json, topic, entry);
    json_close_array(json);
    json_close_object(json);
}

static void write_samples(struct json *json, const struct summary *summary, size_t event)
{
    const struct content *content = &summary->content;
    const struct event_samples *samples = event < content->samples.count
                                              ? &content->samples.items[event]
                                              : &(struct event_samples){0};

    json_number(json, "samples", samples->count);
    json_open_object(json, "functions");
    write_exactness(json, &summary->recording->sample_places);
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
    const struct metadata *metadata = &summary->recording->reader.metadata;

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
                           const struct tally *tally)
{
    json_open_array(json, "counters");
    for (size_t stream = 0; stream < tally->counters.count; stream++) {
        array_each (total, &tally->counters.items[stream].totals) {
            json_open_object(json, NULL);
            json_signed(json, "buffer_cpu", recording->streams.items[stream].owner.cpu);
            if (total->event == COUNTER_CYCLES)
                json_string(json, "event", "cycles");
            else
                json_hex(json, "event", total->event);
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

static void write_file(struct json *json, const struct recording *recording)
{
    AUTO_FREE char *title = recording_title(recording);

    json_bool(json, "complete", !recording_ending(recording));
    write_if_known(json, "intact_bytes", recording_ending(recording), recording->reader.ends_at);
    json_string(json, "family", recording->decoder ? recording->decoder->name : NULL);
    json_string(json, "title", recording->has_trace ? title : NULL);
    json_bool(json, "software", recording_is_software(recording));
    json_bool(json, "snapshots", recording->facts.snapshots);
    json_bool(json, "filtered", recording->facts.filtered);
    json_number(json, "missing_bytes", recording->missing_bytes);
    json_number(json, "undescribed_bytes", recording->undescribed_bytes);
    json_number(json, "repeated_bytes", recording->repeated_bytes);
    write_named_counts(json, "records", records_by_name(recording));
    json_number(json, "unknown_records", recording->unknown_records);
    json_number(json, "lost_records", recording->lost_records);
}

void summary_json(const struct summary *summary, struct out *out)
{
    struct json json = json_document(out);
    enum time_unit unit;
    const struct timeline *timeline = summary_timeline(summary, &unit);

    write_judgement(&json, &summary->judgement);
    write_file(&json, summary->recording);
    write_origin(&json, summary);
    write_tally(&json, summary);
    write_columns(&json, timeline, unit_names[unit]);
    array_each (table, &summary->content.tables)
        write_table(&json, table);
    write_counters(&json, summary->recording, &summary->tally);
    json_close_object(&json);
}
