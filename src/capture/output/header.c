#include "src/capture/output/header.h"

#include "pmu/base/text.h"
#include "src/capture/output/features.h"
#include "src/capture/output/synth_kernel.h"

#include <sys/param.h>

static written_event_list list_events(const struct event_set *set)
{
    written_event_list events = {0};

    array_each (planned, &set->plan->events) {
        if (planned->role == ROLE_PROBE)
            break;

        struct written_event *event = array_push(&events);

        *event = (struct written_event){.attr = planned->attr, .name = planned->name};
        if (planned->role == ROLE_TRACE && set->plan->family->file_config)
            event->attr.fields.config = set->plan->family->file_config(&planned->config);
        array_each (descriptor, &set->descriptors) {
            if (descriptor->event == events.count - 1)
                *array_push(&event->ids) = descriptor->id;
        }
    }
    return events;
}

static bool is_first_on_its_pmu(const struct plan *plan, const struct planned_event *event)
{
    const struct planned_event *first = plan->events.items;

    while (first->config.pmu != event->config.pmu)
        first++;
    return first == event && event->role != ROLE_PROBE;
}

static void put_pmu_mappings(struct buffer *section, const struct plan *plan)
{
    uint32_t count = 0;

    array_each (event, &plan->events)
        count += is_first_on_its_pmu(plan, event);
    put_u32(section, count);
    array_each (event, &plan->events) {
        if (is_first_on_its_pmu(plan, event)) {
            put_u32(section, event->config.pmu ? event->config.pmu->type : PERF_TYPE_SOFTWARE);
            put_string(section, planned_pmu_name(event));
        }
    }
}

/*
 * The sections come last, so a killed recording has none. What a reader cannot do without also goes
 * first, in the records that perf uses for the same purpose in a pipe.
 */
static void put_early_copies(struct description *description)
{
    static const enum feature vital[] = {FEATURE_HOSTNAME, FEATURE_OSRELEASE, FEATURE_ARCH,
                                         FEATURE_CPUID, FEATURE_PMU_MAPPINGS};

    for (size_t i = 0; i < COUNT_OF(vital); i++) {
        const struct buffer *section = &description->sections.bodies[vital[i]];

        if (section->size)
            put_feature_record(&description->first_records, vital[i], section);
    }
    array_each (event, &description->events) {
        if (event->ids.count)
            put_event_name(&description->first_records, event->ids.items[0], event->name);
    }
}

static void put_time_conversion(struct buffer *records, const struct trace_clock *clock)
{
    const size_t start = record_begin(records, RECORD_TIME_CONV, 0);
    const uint64_t words[] = {clock->shift, clock->mult, clock->zero, clock->cycles, clock->mask};
    const uint8_t flags[] = {clock->usable, clock->is_short};

    put_bytes(records, words, sizeof words);
    put_bytes(records, flags, sizeof flags);
    record_end(records, start);
}

static void put_id_index(struct buffer *records, const struct event_set *set)
{
    enum { ENTRY_WORDS = 4, ENTRIES_PER_RECORD = 2000 };
    word_list words = {0};

    array_each (descriptor, &set->descriptors) {
        if (descriptor->channel != NO_CHANNEL)
            word_list_add(&words,
                          (const uint64_t[]){descriptor->id,
                                             set->channels.items[descriptor->channel].number,
                                             (uint64_t)descriptor->cpu, (uint64_t)descriptor->tid},
                          ENTRY_WORDS);
    }
    for (size_t done = 0, count; done < words.count; done += count * ENTRY_WORDS) {
        const size_t start = record_begin(records, RECORD_ID_INDEX, 0);

        count = MIN((words.count - done) / ENTRY_WORDS, ENTRIES_PER_RECORD);
        put_u64(records, count);
        put_bytes(records, words.items + done, count * ENTRY_WORDS * sizeof *words.items);
        record_end(records, start);
    }
    free(words.items);
}

static void put_trace_info(struct description *description, const struct plan *plan,
                           struct trace_clock clock)
{
    const struct trace_run run = {&plan->events.items[0].config, plan->context, plan->switches,
                                  clock, text_or(plan->filter_text, "")};
    word_list *info = &description->info;

    plan->family->write_info(&run, info);
    description->info_position = description->first_records.size;
    put_auxtrace_info(&description->first_records, plan->family->auxtrace_type, info->items,
                      info->count);
}

void describe_hardware_ids(struct description *description, const struct family *family,
                           const hardware_id_list *ids, struct writer *writer,
                           struct problems *problems)
{
    struct buffer record = {0};

    if (ids->count == description->ids_described || !family || !family->update_info)
        return;
    description->ids_described = ids->count;

    const char *warning = family->update_info(&description->info, ids);
    if (warning)
        problem_warning(problems, NOWHERE, NULL, "%s", warning);
    put_auxtrace_info(&record, family->auxtrace_type, description->info.items,
                      description->info.count);
    writer_rewrite(writer, description->info_position, &record);
    memcpy(description->first_records.bytes + description->info_position, record.bytes,
           record.size);
    buffer_free(&record);
}

static void put_first_records(struct description *description, const struct event_set *set,
                              struct problems *problems)
{
    const struct plan *plan = set->plan;
    const struct trace_clock clock = events_clock(set);
    struct buffer *records = &description->first_records;

    put_early_copies(description);
    if (clock.usable)
        put_time_conversion(records, &clock);
    else if (plan->family && plan->switches != SWITCHES_NONE)
        problem_warning(
            problems, NOWHERE, NULL,
            "the kernel's clock is not the CPU's counter, so a decoder cannot tell which "
            "thread ran when. Use --per-thread");
    if (set->channels.count)
        put_id_index(records, set);
    if (plan->family)
        put_trace_info(description, plan, clock);
    description->has_kernel_maps =
        plan_covers_kernel(plan) &&
        put_kernel_maps(records, plan->events.items[0].attr.fields.sample_type);
    if (plan_covers_kernel(plan) && !description->has_kernel_maps)
        problem_warning(
            problems, NOWHERE, NULL,
            "kernel addresses are hidden, so kernel code will have no symbols. That needs "
            "CAP_SYSLOG, and kernel.kptr_restrict below 2");
    put_marker(records, RECORD_FINISHED_INIT);
}

void describe_recording(struct description *description, const struct event_set *events,
                        char *const argv[], struct problems *problems)
{
    *description = (struct description){.events = list_events(events)};

    struct buffer *sections = description->sections.bodies;
    put_host_sections(&description->sections, &events->plan->host, argv);
    put_event_descriptions(&sections[FEATURE_EVENT_DESC], &description->events);
    put_pmu_mappings(&sections[FEATURE_PMU_MAPPINGS], events->plan);
    put_first_records(description, events, problems);
}

void description_free(struct description *description)
{
    array_each (event, &description->events)
        free(event->ids.items);
    free(description->events.items);
    feature_sections_free(&description->sections);
    buffer_free(&description->first_records);
    free(description->info.items);
}
