/* The report as JSON. */
#include "pmu/base/text.h"
#include "src/report/flow/report.h"

static void write_counts(const struct report *report, const char *total_key,
                         const struct profile_counts *counts, struct json *json)
{
    json_string(json, "symbol", flow_function_name(counts->function));
    json_string(json, "file", flow_function_file(counts->function));
    if (report->has_calls)
        json_number(json, "calls", counts->calls);
    json_number(json, report->unit, counts->own.instructions);
    json_number(json, total_key, counts->total.instructions);
    if (report->has_time || report->has_periods) {
        json_number(json, report->has_time ? "time" : "period", counts->own.time);
        json_number(json, report->has_time ? "total_time" : "total_period", counts->total.time);
    }
}

/* It has no line breaks, because indentation would take most of its size. */
static void write_tree(const struct report *report, const char *total_key, struct json *json)
{
    const struct profile *profile = report->profile;
    uint32_t depth = 0;

    json_open_array(json, "tree");
    json->one_line = true;
    for (uint32_t node = profile->first_root; node != PROFILE_NO_NODE;) {
        uint32_t open = depth + 1;

        json_open_object(json, NULL);
        write_counts(report, total_key, &profile->nodes.items[node].counts, json);
        json_open_array(json, "children");
        node = profile_next_node(profile, node, open != report->depth, &depth);
        for (; open > depth; open--) {
            json_close_array(json);
            json_close_object(json);
        }
    }
    json_close_array(json);
    json->one_line = false;
}

static void write_source(const struct flow_function *function, struct json *json)
{
    unsigned line = 0;
    AUTO_FREE char *source = flow_function_source(function, &line);

    json_string(json, "source", source);
    json_number_if(json, "line", source, line);
}

void report_json(const struct report *report, struct json *json)
{
    AUTO_FREE char *total_key = xasprintf("total_%s", report->unit);

    json_open_array(json, "functions");
    array_each (counts, &report->profile->functions) {
        const struct flow_function *function = counts->function;

        json_open_object(json, NULL);
        write_counts(report, total_key, counts, json);
        if (function->symbol)
            json_hex(json, "address", dso_elf_address(function->dso, function->entry));
        else
            json_string(json, "address", NULL);
        if (report->with_lines)
            write_source(function, json);
        json_close_object(json);
    }
    json_close_array(json);
    if (report->profile->with_tree)
        write_tree(report, total_key, json);
}

void report_flow_json(const struct flow *flow, const struct profile *profile, struct json *json)
{
    const struct flow_totals *totals = &flow->totals;

    json_number(json, "instructions", totals->instructions);
    if (flow->has_real_time)
        json_number(json, "time", profile->sum.time);
    json_number(json, "threads", totals->threads);
    json_number(json, "decode_errors", totals->gaps.errors);
    json_open_array(json, "gaps");
    array_each (gap, &totals->gaps.causes) {
        AUTO_FREE char *text = gap_count_describe(gap, flow->source.binaries);

        json_open_object(json, NULL);
        json_string(json, "cause", gap_cause_name((enum gap_cause)gap->key.cause));
        json_string(json, "file", gap->key.binary ? gap->key.binary->path : NULL);
        json_number(json, "count", gap->count);
        json_string(json, "text", text);
        json_close_object(json);
    }
    json_close_array(json);
}
