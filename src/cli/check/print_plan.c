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

static char *describe_place(const struct code_place *place)
{
    return xasprintf("%#" PRIx64 " in %s", place->start, text_or(place->path, "the kernel"));
}

static char *describe_probe(const struct planned_event *event)
{
    static const char *const actions[] = {[PROBE_SNAPSHOT] = "takes a snapshot",
                                          [PROBE_CALL_BEGINS] = "starts timing a call",
                                          [PROBE_CALL_ENDS] =
                                              "takes a snapshot if the call was slow",
                                          [PROBE_PAUSE] = "pauses the trace",
                                          [PROBE_RESUME] = "resumes the trace"};
    AUTO_FREE char *place = describe_place(&event->probe.place);

    return xasprintf("%s, at %s", actions[event->probe.action], place);
}

static char *purpose_of(const struct planned_event *event)
{
    const struct perf_event_attr *attr = &event->attr.fields;
    const enum scope scope = planned_scope(event);
    char *text = NULL;

    if (event->role == ROLE_PROBE)
        return describe_probe(event);
    if (event->role == ROLE_SAMPLE ||
        (event->role == ROLE_TRACE && event->config.pmu->family->target != TRACES_ITS_DEVICE))
        text_append(&text, "%s", scope == SCOPE_BOTH ? "user and kernel" : scope_name(scope));
    if (attr->mmap2)
        text_join(&text, ", ", "maps, tasks");
    if (attr->context_switch)
        text_join(&text, ", ", "context switches");
    if (attr->text_poke)
        text_join(&text, ", ", "changes to the kernel's code");
    if (attr->aux_sample_size)
        text_join(&text, ", ", "with %s of trace", size_text(attr->aux_sample_size).text);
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

static void show_event(const struct plan *plan, const struct planned_event *event, struct out *out)
{
    AUTO_FREE char *purpose = purpose_of(event);
    AUTO_FREE char *terms = event_config_text(&event->config);
    AUTO_FREE char *cpus = cpuset_text(&event->config.cpus);
    AUTO_FREE char *words = NULL;

    for (unsigned word = 0; word < CONFIG_WORDS; word++) {
        if (!word || event->config.words[word])
            text_append(&words, ", %s 0x%" PRIx64, config_word_name(word),
                        event->config.words[word]);
    }
    out_line(out, "  %s (%s): %s", event->name, role_names[event->role], purpose);
    if (event->role == ROLE_PROBE) {
        out_line(out, "    %s",
                 event->attr.fields.type == PERF_TYPE_BREAKPOINT ? "a hardware breakpoint"
                                                                 : "a probe in tracefs");
        return;
    }
    out_line(out, "    %s, type %" PRIu32 "%s", planned_pmu_name(event), event->attr.fields.type,
             words);
    if (*terms && event->role == ROLE_TRACE)
        out_line(out, "    %s", terms);
    array_each (extra, &event->config.extras)
        out_line(out, "    %s: %s", extra->name, text_or(extra->value, ""));
    if (plan->context.per_cpu)
        out_line(out, "    CPUs: %s", event->config.cpus_known ? cpus : "all that are online");
}

static void show_ring(const char *label, uint64_t size, size_t count, struct out *out)
{
    if (count)
        out_line(out, "  %s %zu x %s", label, count, size_text(size).text);
    else
        out_line(out, "  %s %s each", label, size_text(size).text);
}

static void show_locked(const struct plan *plan, struct out *out)
{
    const uint64_t locked = plan->buffers.locked;

    if (!locked)
        out_line(out, "Locked memory: depends on the number of CPUs");
    else if (plan->access.lock_limit != NO_LOCK_LIMIT)
        out_line(out, "Locked memory: %s, of %s allowed", size_text(locked).text,
                 size_text(plan->access.lock_limit).text);
    else
        out_line(out, "Locked memory: %s", size_text(locked).text);
}

static void show_target(const struct target *target, struct out *out)
{
    AUTO_FREE char *ids = NULL;

    array_each (id, &target->ids)
        text_join(&ids, ",", "%d", (int)*id);
    if (target->kind == TARGET_PROCESSES)
        out_line(out, "Target: process %s", text_or(ids, ""));
    else if (target->kind == TARGET_THREADS)
        out_line(out, "Target: thread %s", text_or(ids, ""));
}

static void show_filters(const struct plan *plan, struct out *out)
{
    if (plan->filters.count)
        out_line(out, "Filters:");
    array_each (filter, &plan->filters) {
        AUTO_FREE char *place = describe_place(&filter->place);

        out_format(out, "  %s %s: ", filter_kind_name(filter->kind), filter->place.name);
        if (filter->place.size)
            out_format(out, "%" PRIu64 " bytes from ", filter->place.size);
        out_line(out, "%s", place);
    }
}

static void show_time(struct out *out, const char *label, uint64_t nanoseconds)
{
    AUTO_FREE char *text = time_text(nanoseconds);

    if (nanoseconds)
        out_line(out, "%s %s", label,
                 nanoseconds == DELAY_UNTIL_TOLD ? "the command enable" : text);
}

static void show_limits(const struct plan *plan, struct out *out)
{
    const struct record_options *options = plan->options;

    if (plan->context.mode == MODE_SNAPSHOT)
        out_line(out, "Snapshots: the newest %s of each buffer%s",
                 size_text(plan->snapshot_size).text, options->split.on ? ", in a file each" : "");
    show_time(out, "A call is slow from:", options->slower_than.value);
    show_time(out, "Starts after:", options->delay.value);
    show_time(out, "Stops after:", options->duration.value);
    if (options->max_size.value)
        out_line(out, "Stops at: %s", size_text(options->max_size.value).text);
}

void plan_text(const struct plan *plan, struct out *out)
{
    const struct buffer_plan *buffers = &plan->buffers;

    out_line(out, "Events:");
    array_each (event, &plan->events)
        show_event(plan, event, out);
    show_target(&plan->target, out);
    show_filters(plan, out);
    show_limits(plan, out);
    if (plan_is_software(plan)) {
        out_line(out, "Every thread is followed. No event is opened and no memory is locked.");
        return;
    }
    out_line(out, "Buffers, per %s:", plan->context.per_cpu ? "CPU" : "thread");
    if (buffers->aux_size)
        show_ring("trace:", buffers->aux_size, buffers->aux_rings, out);
    show_ring("data: ", buffers->data_size, buffers->data_rings, out);
    show_locked(plan, out);
}

static void write_event(const struct plan *plan, const struct planned_event *event,
                        struct json *json)
{
    const struct perf_event_attr *attr = &event->attr.fields;
    AUTO_FREE char *cpus =
        plan->context.per_cpu && event->config.cpus_known ? cpuset_text(&event->config.cpus) : NULL;

    json_open_object(json, NULL);
    json_string(json, "name", event->name);
    json_string(json, "role", role_names[event->role]);
    json_string(json, "pmu", planned_pmu_name(event));
    json_number(json, "type", attr->type);
    for (unsigned word = 0; word < CONFIG_WORDS; word++)
        json_hex(json, config_word_name(word), event->attr.words[attr_config_index(word)]);
    json_string(json, "scope", scope_name(planned_scope(event)));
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
        json_string(json, "kind", filter_kind_name(filter->kind));
        json_string(json, "name", filter->place.name);
        json_string(json, "file", filter->place.path);
        json_hex(json, "start", filter->place.start);
        json_number(json, "size", filter->place.size);
        json_close_object(json);
    }
    json_close_array(json);
}

void plan_json(const struct plan *plan, struct json *json)
{
    const struct buffer_plan *buffers = &plan->buffers;
    const uint64_t limit = plan->access.lock_limit;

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
    write_if_known(json, "data_rings", buffers->data_rings, buffers->locked);
    write_if_known(json, "locked_bytes", buffers->locked, buffers->locked);
    write_if_known(json, "lock_limit", limit, limit != NO_LOCK_LIMIT);
    json_close_object(json);
}
