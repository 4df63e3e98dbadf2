/* Prints a plan's events, target, filters, limits and buffers. */
#include "src/cli/check/print_plan.h"

#include "config/units.h"
#include "pmu/base/number.h"
#include "pmu/base/text.h"

#include <inttypes.h>

static const char *const role_names[] = {[ROLE_TRACE] = "trace",
                                         [ROLE_SAMPLE] = "sample",
                                         [ROLE_SIDEBAND] = "sideband",
                                         [ROLE_PROBE] = "probe"};

static const char *const aux_action_names[] = {[AUX_START_PAUSED] = "paused at first",
                                               [AUX_PAUSE] = "pauses the trace",
                                               [AUX_RESUME] = "resumes the trace"};
static const char *const mode_names[] = {
    [MODE_FULL] = "full", [MODE_SNAPSHOT] = "snapshot", [MODE_SAMPLES] = "samples"};
static const char *const target_names[] = {[TARGET_COMMAND] = "command",
                                           [TARGET_PROCESSES] = "processes",
                                           [TARGET_THREADS] = "threads",
                                           [TARGET_ALL_TASKS] = "all"};

static char *format_address(const struct code_range *range)
{
    return xasprintf("%#" PRIx64 " in %s", range->start, range->path ?: "the kernel");
}

static char *format_probe(const struct planned_event *event)
{
    static const char *const actions[] = {[PROBE_SNAPSHOT] = "takes a snapshot",
                                          [PROBE_CALL_BEGINS] = "starts timing a call",
                                          [PROBE_CALL_ENDS] =
                                              "takes a snapshot if the call was slow",
                                          [PROBE_PAUSE] = "pauses the trace",
                                          [PROBE_RESUME] = "resumes the trace"};
    AUTO_FREE char *address = format_address(&event->probe.code);

    array_each (offset, &event->probe.more_offsets)
        text_append(&address, ", %#" PRIx64, *offset);
    return xasprintf("%s, at %s", actions[event->probe.action], address);
}

static char *format_purpose(const struct planned_event *event)
{
    const struct perf_event_attr *attr = &event->attr.fields;
    const enum scope scope = planned_event_scope(event);
    char *text = NULL;

    if (event->role == ROLE_PROBE)
        return format_probe(event);
    if (event->role == ROLE_SAMPLE ||
        (event->role == ROLE_TRACE && event->config.pmu->family->caps.target != TRACES_ITS_DEVICE))
        text_append(&text, "%s", scope == SCOPE_BOTH ? "user and kernel" : scope_name(scope));
    if (attr->mmap2)
        text_join(&text, ", ", "maps, tasks");
    if (attr->context_switch)
        text_join(&text, ", ", "context switches");
    if (attr->text_poke)
        text_join(&text, ", ", "changes to the kernel's code");
    if (attr->aux_sample_size)
        text_join(&text, ", ", "with %s of trace", number_size_text(attr->aux_sample_size).text);
    if (attr->write_backward)
        text_join(&text, ", ", "only the newest are kept");
    if (attr->aux_output)
        text_join(&text, ", ", "written into the trace");
    if (event->group_position)
        text_join(&text, ", ", "in the group of %s", (event - event->group_position)->name);
    if (event->config.aux_action)
        text_join(&text, ", ", "%s", aux_action_names[event->config.aux_action]);
    if (attr->freq)
        text_join(&text, ", ", "%" PRIu64 " samples a second", (uint64_t)attr->sample_freq);
    else if (event->role == ROLE_SAMPLE || attr->sample_period > 1)
        text_join(&text, ", ", "period %" PRIu64, (uint64_t)attr->sample_period);
    if (event->cpu_wide)
        text_join(&text, ", ", "for all tasks");
    return text;
}

static void show_event(const struct plan *plan, const struct planned_event *event,
                       struct outbuf *out)
{
    AUTO_FREE char *purpose = format_purpose(event);
    AUTO_FREE char *terms = event_config_text(&event->config);
    AUTO_FREE char *cpus = cpuset_text(&event->config.cpus);
    AUTO_FREE char *words = NULL;

    for (unsigned word = 0; word < CONFIG_WORDS; word++) {
        if (!word || event->config.words[word])
            text_append(&words, ", %s 0x%" PRIx64, format_word_name(word),
                        event->config.words[word]);
    }
    outbuf_line(out, "  %s (%s): %s", event->name, role_names[event->role], purpose);
    if (event->role == ROLE_PROBE) {
        outbuf_line(out, "    %s",
                    event->attr.fields.type == PERF_TYPE_BREAKPOINT ? "a hardware breakpoint"
                                                                    : "a probe in tracefs");
        return;
    }
    outbuf_line(out, "    %s, type %" PRIu32 "%s", planned_event_pmu_name(event),
                event->attr.fields.type, words);
    if (*terms && event->role == ROLE_TRACE)
        outbuf_line(out, "    %s", terms);
    array_each (extra, &event->config.extras)
        outbuf_line(out, "    %s: %s", extra->name, extra->value ?: "");
    if (planned_event_is_per_cpu(plan, event))
        outbuf_line(out, "    CPUs: %s", event->config.cpus_known ? cpus : "all that are online");
}

static void show_ring(const char *label, uint64_t size, size_t count, struct outbuf *out)
{
    if (count)
        outbuf_line(out, "  %s %zu x %s", label, count, number_size_text(size).text);
    else
        outbuf_line(out, "  %s %s each", label, number_size_text(size).text);
}

static void show_locked(const struct plan *plan, struct outbuf *out)
{
    const uint64_t locked = plan->buffers.locked;

    if (!locked)
        outbuf_line(out, "Locked memory: depends on the number of CPUs");
    else if (plan->permissions.lock_limit != NO_LOCK_LIMIT)
        outbuf_line(out, "Locked memory: %s, of %s allowed", number_size_text(locked).text,
                    number_size_text(plan->permissions.lock_limit).text);
    else
        outbuf_line(out, "Locked memory: %s", number_size_text(locked).text);
}

static void show_target(const struct plan_target *target, struct outbuf *out)
{
    AUTO_FREE char *ids = NULL;

    array_each (id, &target->ids)
        text_join(&ids, ",", "%d", (int)*id);
    if (target->kind == TARGET_PROCESSES)
        outbuf_line(out, "Target: process %s", ids ?: "");
    else if (target->kind == TARGET_THREADS)
        outbuf_line(out, "Target: thread %s", ids ?: "");
}

static void show_filters(const struct plan *plan, struct outbuf *out)
{
    if (plan->filters.count)
        outbuf_line(out, "Filters:");
    array_each (filter, &plan->filters) {
        AUTO_FREE char *address = format_address(&filter->code);

        outbuf_format(out, "  %s %s: ", plan_filter_kind_name(filter->kind), filter->code.name);
        if (filter->code.size)
            outbuf_format(out, "%" PRIu64 " bytes from ", filter->code.size);
        outbuf_line(out, "%s", address);
    }
}

static void show_time(struct outbuf *out, const char *label, uint64_t nanoseconds)
{
    AUTO_FREE char *text = units_time_text(nanoseconds);

    if (nanoseconds)
        outbuf_line(out, "%s %s", label,
                    nanoseconds == DELAY_UNTIL_TOLD ? "the control command \"enable\"" : text);
}

static void show_limits(const struct plan *plan, struct outbuf *out)
{
    const struct record_options *options = plan->options;

    if (plan->context.mode == MODE_SNAPSHOT)
        outbuf_line(out, "Snapshots: the newest %s of each buffer%s",
                    number_size_text(plan->snapshot_size).text,
                    options->split.on ? ", each snapshot in its own file" : "");
    show_time(out, "A call is slow if it takes over:", options->slower_than.value);
    show_time(out, "Starts after:", options->delay.value);
    show_time(out, "Stops after:", options->duration.value);
    if (options->max_size.value)
        outbuf_line(out, "Stops at: %s", number_size_text(options->max_size.value).text);
}

void print_plan_text(const struct plan *plan, struct outbuf *out)
{
    const struct buffer_plan *buffers = &plan->buffers;

    outbuf_line(out, "Events:");
    array_each (event, &plan->events)
        show_event(plan, event, out);
    show_target(&plan->target, out);
    show_filters(plan, out);
    show_limits(plan, out);
    if (!plan_uses_perf_events(plan) && !plan_has_event(plan, ROLE_SAMPLE, SCOPE_BOTH)) {
        outbuf_line(out, "Every thread is followed. No event is opened and no memory is locked.");
        return;
    }
    outbuf_line(out, "Buffers, per %s:",
                plan->context.per_cpu || !plan_uses_perf_events(plan) ? "CPU" : "thread");
    if (buffers->aux_size && plan_uses_perf_events(plan))
        show_ring("trace:", buffers->aux_size, buffers->aux_rings, out);
    show_ring("data: ", buffers->data_size, buffers->data_rings + buffers->overwrite_rings, out);
    show_locked(plan, out);
}

static void write_event(const struct plan *plan, const struct planned_event *event,
                        struct json *json)
{
    const struct perf_event_attr *attr = &event->attr.fields;
    AUTO_FREE char *cpus = planned_event_is_per_cpu(plan, event) && event->config.cpus_known
                               ? cpuset_text(&event->config.cpus)
                               : NULL;

    json_open_object(json, NULL);
    json_string(json, "name", event->name);
    json_string(json, "role", role_names[event->role]);
    json_string(json, "pmu", planned_event_pmu_name(event));
    json_number(json, "type", attr->type);
    for (unsigned word = 0; word < CONFIG_WORDS; word++)
        json_hex(json, format_word_name(word), event->attr.words[attr_config_index(word)]);
    json_string(json, "scope", scope_name(planned_event_scope(event)));
    json_number(json, "period", attr->freq ? 0 : attr->sample_period);
    json_number(json, "frequency", attr->freq ? attr->sample_freq : 0);
    json_hex(json, "sample_type", attr->sample_type);
    json_bool(json, "context_switch", attr->context_switch);
    json_bool(json, "cpu_wide", event->cpu_wide);
    json_string(json, "cpus", cpus);
    json_open_array(json, "list");
    array_each (item, &event->config.list)
        json_hex(json, NULL, *item);
    json_close_array(json);
    json_close_object(json);
}

static void write_if_known(struct json *json, const char *key, uint64_t value, bool known)
{
    if (known)
        json_number(json, key, value);
    else
        json_string(json, key, NULL);
}

static void write_filters(const struct plan *plan, struct json *json)
{
    json_open_array(json, "filters");
    array_each (filter, &plan->filters) {
        json_open_object(json, NULL);
        json_string(json, "kind", plan_filter_kind_name(filter->kind));
        json_string(json, "name", filter->code.name);
        json_string(json, "file", filter->code.path);
        json_hex(json, "start", filter->code.start);
        json_number(json, "size", filter->code.size);
        json_close_object(json);
    }
    json_close_array(json);
}

void print_plan_json(const struct plan *plan, struct json *json)
{
    const struct buffer_plan *buffers = &plan->buffers;
    const uint64_t limit = plan->permissions.lock_limit;

    json_open_array(json, "events");
    array_each (event, &plan->events)
        write_event(plan, event, json);
    json_close_array(json);
    if (!plan->events.count)
        return;
    json_string(json, "target", target_names[plan->target.kind]);
    json_string(json, "mode", mode_names[plan->context.mode]);
    write_if_known(json, "snapshot_size", plan->snapshot_size, plan->context.mode == MODE_SNAPSHOT);
    write_filters(plan, json);
    json_open_object(json, "buffers");
    json_bool(json, "per_cpu", plan->context.per_cpu);
    json_number(json, "aux_size", buffers->aux_size);
    json_number(json, "data_size", buffers->data_size);
    write_if_known(json, "aux_rings", buffers->aux_rings, buffers->locked);
    write_if_known(json, "data_rings", buffers->data_rings + buffers->overwrite_rings,
                   buffers->locked);
    write_if_known(json, "locked_bytes", buffers->locked, buffers->locked);
    write_if_known(json, "lock_limit", limit, limit != NO_LOCK_LIMIT);
    json_close_object(json);
}
