/* Gives each sample to a profile as a nest of calls, the innermost of which did all the work. */
#include "src/report/samples/profiles.h"

#include "pmu/base/text.h"
#include "src/report/samples/call_chain.h"

#include <inttypes.h>

/* A counter's value at its previous sample. An inherited counter counts for each thread apart. */
struct counter_state {
    struct counter_key {
        uint64_t id;
        int64_t tid;
    } key;
    uint64_t value;
};

struct builder {
    struct sample_scope *scope;
    struct metadata *metadata;
    const struct file_event *only;
    struct event_profile *profiles; /* by event */
    HASHMAP_OF(struct counter_state) counters;
    struct call_chain chain;
    ARRAY_OF(struct call) calls;
    word_list last_seen; /* by function index: the number of the last stack that had the function */
    uint64_t stacks;
    bool lacks_user_callers;
};

char *sampled_event_name(const struct metadata *metadata, const struct file_event *event)
{
    return event->name ? xstrdup(event->name)
                       : xasprintf("event%zu", (size_t)(event - metadata->events.items));
}

/* Makes the calls that the filter keeps, outermost first. False if there are none. */
static bool select_calls(struct builder *builder)
{
    const uint32_t depth_limit = builder->scope->filter->depth ?: UINT32_MAX;
    size_t left = builder->chain.count;

    while (left && !sample_scope_matches(builder->scope, builder->chain.items[left - 1]))
        left--;
    builder->stacks++;
    for (builder->calls.count = 0; left && builder->calls.count < depth_limit; left--) {
        const struct flow_function *function = builder->chain.items[left - 1];
        uint64_t *last_seen = array_at(&builder->last_seen, function->index);

        *array_push(&builder->calls) =
            (struct call){.function = function, .is_recursive = *last_seen == builder->stacks};
        *last_seen = builder->stacks;
    }
    return builder->calls.count;
}

static void add_calls(struct builder *builder, struct profile *profile, uint64_t period)
{
    const struct call_sink sink = profile_sink(profile);
    const struct call_cost cost = {1, period};
    struct call *calls = builder->calls.items;

    for (size_t i = 0; i < builder->calls.count; i++)
        sink.enter(profile, NULL, &calls[i], i ? &calls[i - 1] : NULL);
    for (size_t i = builder->calls.count; i-- > 0;) {
        *(i + 1 == builder->calls.count ? &calls[i].own : &calls[i].callees) = cost;
        sink.leave(profile, NULL, &calls[i], NULL);
    }
}

static void add_sample(struct builder *builder, const struct sample *sample,
                       const struct file_event *event, uint64_t period)
{
    if (!event || (builder->only && event != builder->only) ||
        !sample_scope_selects(builder->scope, &sample->sample_id))
        return;
    call_chain_read(&builder->chain, builder->scope, sample);
    if (!select_calls(builder))
        return;

    struct event_profile *profile = &builder->profiles[event - builder->metadata->events.items];
    sample_scope_count(builder->scope, &sample->sample_id, builder->chain.items[0]);
    add_calls(builder, &profile->profile, period);
    profile->has_call_chains |= sample->call_chain.left != 0;
    builder->lacks_user_callers |= (sample->event->sample_type & PERF_SAMPLE_STACK_USER) != 0;
}

/* With the modifier S, a sample stands for each event of its group that has counted since. */
static void visit_sample(void *context, const struct sample *sample, size_t event)
{
    struct builder *builder = context;
    struct cursor values = sample->counters;
    struct counter_value counter;

    (void)event;
    if (!values.left)
        add_sample(builder, sample, sample->event, sample->period);
    while (sample_next_counter(sample, &values, &counter)) {
        const struct file_event *member = metadata_find_event(builder->metadata, counter.id);
        const struct counter_key key = {counter.id,
                                        sample->event->inherits ? sample->sample_id.tid : -1};

        if (!member)
            continue;

        struct counter_state *state = hashmap_get(&builder->counters, &key);
        if (counter.value > state->value)
            add_sample(builder, sample, member, counter.value - state->value);
        state->value = counter.value;
    }
}

static event_profile_list keep_sampled(const struct builder *builder)
{
    event_profile_list profiles = {0};
    bool is_tree_full = false;

    for (size_t i = 0; i < builder->metadata->events.count; i++) {
        struct event_profile *profile = &builder->profiles[i];

        if (!profile->profile.functions.count)
            continue;
        profile->event = &builder->metadata->events.items[i];
        profile->name = sampled_event_name(builder->metadata, profile->event);
        profile_sort(&profile->profile, true);
        is_tree_full |= profile->profile.is_tree_full;
        *array_push(&profiles) = *profile;
    }
    if (is_tree_full)
        *array_push(&builder->scope->warnings) = xstrdup(PROFILE_FULL_WARNING);
    return profiles;
}

event_profile_list event_profiles_build(struct sample_scope *scope, const struct file_event *only,
                                        bool with_tree)
{
    struct builder builder = {scope, &scope->recording->input.reader.metadata, .only = only};
    const size_t events = builder.metadata->events.count;

    builder.profiles = xcalloc(events + 1, sizeof *builder.profiles);
    for (size_t i = 0; i < events; i++)
        builder.profiles[i].profile.with_tree = with_tree;
    recording_each_sample(scope->recording, &(struct sample_visitor){&builder, visit_sample});
    if (builder.lacks_user_callers)
        *array_push(&scope->warnings) =
            xstrdup("auxcap does not unwind the stacks of --call-graph dwarf, so the totals lack "
                    "the callers in user space. Use perf report, or record with --call-graph fp");

    const event_profile_list profiles = keep_sampled(&builder);
    free(builder.profiles);
    hashmap_free(&builder.counters);
    free(builder.chain.items);
    free(builder.calls.items);
    free(builder.last_seen.items);
    return profiles;
}

void event_profiles_free(event_profile_list *profiles)
{
    array_each (profile, profiles) {
        profile_free(&profile->profile);
        free(profile->name);
    }
    free(profiles->items);
}

static struct report report_of(const struct event_profile *profile, uint64_t rows)
{
    return (struct report){
        .profile = &profile->profile, .unit = "samples", .has_periods = true, .rows = rows};
}

void event_profiles_text(const event_profile_list *profiles, uint64_t rows, struct outbuf *out)
{
    array_each (profile, profiles) {
        const struct report report = report_of(profile, rows);
        const struct call_cost sum = profile->profile.sum;

        if (profile != profiles->items)
            outbuf_text(out, "\n");
        outbuf_line(out, "%s: %" PRIu64 " sample%s, whose periods add up to %" PRIu64 ".%s",
                    profile->name, sum.instructions, text_plural(sum.instructions), sum.time,
                    profile->has_call_chains ? ""
                                             : " Without call chains (-g), totals lack callees.");
        report_text(&report, out);
    }
}

static void write_event(const struct event_profile *profile, struct json *json)
{
    const struct report report = report_of(profile, 0);

    json_string(json, "event", profile->name);
    json_number(json, "samples", profile->profile.sum.instructions);
    json_number(json, "period", profile->profile.sum.time);
    json_bool(json, "call_chains", profile->has_call_chains);
    report_json(&report, json);
}

void event_profiles_json(const event_profile_list *profiles, struct json *json)
{
    write_event(profiles->count ? profiles->items : &(struct event_profile){0}, json);
    json_open_array(json, "other_events");
    for (size_t i = 1; i < profiles->count; i++) {
        json_open_object(json, NULL);
        write_event(&profiles->items[i], json);
        json_close_object(json);
    }
    json_close_array(json);
}
