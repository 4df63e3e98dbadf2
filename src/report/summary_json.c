#include "src/report/json.h"
#include "src/report/summary.h"

static void write_counts(struct json *json, const char *const *names, const struct tally_row *row)
{
    json_number(json, "aux_bytes", row->aux_bytes);
    json_open_object(json, "packets");
    for (size_t kind = 0; names[kind]; kind++) {
        if (row->packets[kind])
            json_number(json, names[kind], row->packets[kind]);
    }
    json_close_object(json);
    json_number(json, "truncated", row->truncated);
    json_number(json, "partial", row->partial);
    json_number(json, "collisions", row->collisions);
}

static void write_rows(struct json *json, const struct recording *recording,
                       const struct tally *tally, bool cpus)
{
    json_open_array(json, cpus ? "cpus" : "threads");
    array_each (row, &tally->rows) {
        const int32_t number = cpus ? row->owner.cpu : row->owner.tid;

        if (number < 0)
            continue;
        json_open_object(json, NULL);
        json_signed(json, cpus ? "cpu" : "tid", number);
        write_counts(json, recording_kind_names(recording), row);
        json_close_object(json);
    }
    json_close_array(json);
}

static void write_records(struct json *json, const struct recording *recording)
{
    json_open_object(json, "records");
    for (uint32_t type = 0; type < RECORD_TYPE_LIMIT; type++) {
        if (recording->record_counts[type])
            json_number(json, record_type_name(type), recording->record_counts[type]);
    }
    json_close_object(json);
    json_number(json, "unknown_records", recording->unknown_records);
    json_number(json, "lost_records", recording->lost_records);
}

static void write_origin(struct json *json, const struct metadata *metadata)
{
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
        json_close_object(json);
    }
    json_close_array(json);
}

static void write_counters(struct json *json, const struct recording *recording,
                           const struct tally *tally)
{
    json_open_array(json, "counters");
    for (size_t stream = 0; stream < tally->counters.count; stream++) {
        array_each (total, &tally->counters.items[stream]) {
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
            json_close_object(json);
        }
    }
    json_close_array(json);
}

void summary_json(const struct recording *recording, const struct tally *tally, struct out *out)
{
    AUTO_FREE char *title = recording_title(recording);
    struct json json = json_document(out);

    json_bool(&json, "complete", recording->reader.ending == FILE_COMPLETE);
    json_string(&json, "family", recording->decoder ? recording->decoder->name : NULL);
    json_string(&json, "title", recording->has_trace ? title : NULL);
    json_bool(&json, "software", recording_is_software(recording));
    json_number(&json, "missing_bytes", recording->missing_bytes);
    json_number(&json, "undescribed_bytes", recording->undescribed_bytes);
    write_origin(&json, &recording->reader.metadata);
    write_records(&json, recording);
    write_counts(&json, recording_kind_names(recording), &tally->total);
    write_rows(&json, recording, tally, true);
    write_rows(&json, recording, tally, false);
    write_counters(&json, recording, tally);
    json_close_object(&json);
}
