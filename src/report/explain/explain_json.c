/* The JSON of an explanation. docs/json.md describes the keys. */
#include "src/report/explain/explain.h"

#include <sys/param.h>

enum { FUNCTION_LIMIT = 32, OTHER_THREAD_LIMIT = 8 };

void explanation_crash_json(const struct explanation *explanation, struct json *json)
{
    const struct crash *crash = &explanation->crash;

    json_number_if(json, "stack_tid", crash->has_thread && crash->tid >= 0, (uint32_t)crash->tid);
    json_open_array(json, "stack");
    array_each (frame, &crash->stack)
        place_json(frame, NULL, json);
    json_close_array(json);
    json_number(json, "omitted_frames", crash->omitted_frames);
    json_bool(json, "stack_is_at_signal", crash->has_thread && crash->ending == ENDS_AT_SIGNAL);
    json_open_array(json, "branches");
    array_each (branch, &crash->branches) {
        json_open_object(json, NULL);
        json_string(json, "kind", branch->kind);
        place_json(&branch->from, "from", json);
        place_json(&branch->to, "to", json);
        json_close_object(json);
    }
    json_close_array(json);
}

static void open_function(struct json *json, const struct flow_function *function)
{
    json_open_object(json, NULL);
    json_string(json, "symbol", flow_function_name(function));
    json_string(json, "file", flow_function_file(function));
}

static void write_work(struct json *json, const char *key, const work_table *table, bool has_time)
{
    json_open_array(json, key);
    for (size_t i = 0; i < MIN(table->count, FUNCTION_LIMIT); i++) {
        const struct function_work *work = &table->items[i];

        open_function(json, work->key);
        json_number(json, "calls", work->calls);
        json_number(json, "instructions", work->own.instructions);
        json_number(json, "total_instructions", work->total.instructions);
        json_number_if(json, "time", has_time, work->own.time);
        json_number_if(json, "total_time", has_time, work->total.time);
        json_close_object(json);
    }
    json_close_array(json);
}

static void write_others(struct json *json, const struct slow_call *slow)
{
    json_open_array(json, "meanwhile");
    for (size_t i = 0; i < MIN(slow->others.count, OTHER_THREAD_LIMIT); i++) {
        const struct other_thread *other = &slow->others.items[i];

        json_open_object(json, NULL);
        json_number_if(json, "tid", other->tid >= 0, (uint32_t)other->tid);
        json_number(json, "instructions", other->instructions);
        json_open_array(json, "top");
        for (size_t j = 0; j < MIN(other->functions.count, FUNCTION_LIMIT); j++) {
            open_function(json, other->functions.items[j].key);
            json_number(json, "total_instructions", other->functions.items[j].total.instructions);
            json_close_object(json);
        }
        json_close_array(json);
        json_close_object(json);
    }
    json_close_array(json);
}

void explanation_slow_call_json(const struct explanation *explanation, const struct slow_call *slow,
                                struct json *json)
{
    const bool has_time = explanation->flow.has_real_time;
    const struct watched_call *call = &slow->call, *typical = &slow->typical;

    json_bool(json, "covered", slow->is_covered);
    json_number_if(json, "needed_size",
                   !slow->is_covered && slow->needed_size && !slow->may_start_in_earlier_file,
                   slow->needed_size);
    json_bool(json, "resumed", call->is_resumed);
    json_number_if(json, "instructions", call->number, call->cost.instructions);
    json_number_if(json, "waited", call->end, call->waited);
    json_string(json, "waited_in", call->waited_in ? flow_function_name(call->waited_in) : NULL);
    write_work(json, "top", &call->functions, has_time);
    write_others(json, slow);
    if (!typical->number) {
        json_string(json, "typical", NULL);
        return;
    }
    json_open_object(json, "typical");
    json_number(json, "calls", slow->typical_of);
    json_number(json, "instructions", typical->cost.instructions);
    json_number_if(json, "duration", has_time, typical->cost.time);
    write_work(json, "top", &typical->functions, has_time);
    json_close_object(json);
}

void explanation_functions_json(const struct explanation *explanation, struct json *json)
{
    const struct profile *profile = &explanation->profile;

    if (!explanation->has_flow) {
        json_string(json, "flow", NULL);
        return;
    }
    json_open_object(json, "flow");
    json_number(json, "decoded_bytes", explanation->decoded_bytes);
    json_number_if(json, "snapshot", explanation->snapshot, explanation->snapshot);
    json_number(json, "instructions", profile->sum.instructions);
    json_number(json, "decode_errors", explanation->gaps);
    json_open_array(json, "functions");
    for (size_t i = 0; i < MIN(profile->functions.count, FUNCTION_LIMIT); i++) {
        const struct profile_counts *counts = &profile->functions.items[i];

        open_function(json, counts->function);
        json_number(json, "instructions", counts->own.instructions);
        json_number_if(json, "time", explanation->flow.has_real_time, counts->own.time);
        json_close_object(json);
    }
    json_close_array(json);
    json_close_object(json);
}
