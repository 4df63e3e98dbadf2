/* Synthesizes what a recording says about its events, its clock and its machine. */
#include "src/capture/output/header.h"

#include "pmu/base/text.h"
#include "src/capture/output/event_features.h"
#include "src/capture/output/features.h"
#include "src/perfdata/annotations.h"
#include "src/perfdata/records.h"

#include <sys/param.h>

/*
 * perf refuses an attr that is larger than its own, so a file gets the smallest size that Linux has
 * defined and that holds the fields in use.
 */
static void shrink_attrs(const written_event_list *events)
{
    uint32_t size = PERF_ATTR_SIZE_VER0;

    array_each (event, events) {
        for (uint32_t word = 0; word < COUNT_OF(event->attr.words); word++) {
            if (event->attr.words[word])
                size = MAX(size, (word + 1) * (uint32_t)sizeof(uint64_t));
        }
    }
    /* Linux added the two words of the user stack dump together. */
    if (size > PERF_ATTR_SIZE_VER2)
        size = MAX(size, PERF_ATTR_SIZE_VER3);
    array_each (event, events)
        event->attr.fields.size = size;
}

/* perf 5.10 warns about flags that it does not know, and no reader needs these. */
static void clear_unused_flags(struct perf_event_attr *attr, const struct header_event_ids *ids)
{
    attr->build_id = 0;
    attr->read_format &= attr->sample_type & PERF_SAMPLE_READ ? ~ids->missing_read_format
                                                              : ~(uint64_t)PERF_FORMAT_LOST;
}

static written_event_list list_events(const struct plan *plan, const struct header_event_ids *ids)
{
    written_event_list events = {0};

    array_each (planned, &plan->events) {
        if (planned->role == ROLE_PROBE)
            break;

        struct written_event *event = array_push(&events);

        *event = (struct written_event){.attr = planned->attr, .name = planned->name};
        clear_unused_flags(&event->attr.fields, ids);
        if (planned->role == ROLE_TRACE && plan->family->ops.file_config)
            event->attr.fields.config = plan->family->ops.file_config(&planned->config);
        array_each (entry, &ids->list) {
            if (entry->event == events.count - 1)
                *array_push(&event->ids) = entry->id;
        }
    }
    shrink_attrs(&events);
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
    buffer_put_u32(section, count);
    array_each (event, &plan->events) {
        if (is_first_on_its_pmu(plan, event)) {
            buffer_put_u32(section,
                           event->config.pmu ? event->config.pmu->type : PERF_TYPE_SOFTWARE);
            feature_put_string(section, planned_event_pmu_name(event));
        }
    }
}

/*
 * Feature sections are written last, so a killed recording has none. The essential features are
 * therefore also written first, as the HEADER_FEATURE records that perf uses in a pipe.
 */
static void put_feature_records(struct recording_header *header)
{
    static const enum feature vital[] = {
        FEATURE_HOSTNAME, FEATURE_OSRELEASE,     FEATURE_ARCH,         FEATURE_NRCPUS,
        FEATURE_CPUID,    FEATURE_NUMA_TOPOLOGY, FEATURE_PMU_MAPPINGS, FEATURE_MEM_TOPOLOGY};

    for (size_t i = 0; i < COUNT_OF(vital); i++) {
        const struct buffer *section = &header->sections.bodies[vital[i]];

        if (section->size)
            record_put_feature(&header->first_records, vital[i], section);
    }
    array_each (event, &header->events) {
        if (event->ids.count)
            record_put_event_name(&header->first_records, event->ids.items[0], event->name);
    }
}

static void put_time_conversion(struct buffer *records, const struct trace_clock *clock)
{
    const size_t start = record_begin(records, RECORD_TIME_CONV, 0);
    const uint64_t words[] = {clock->shift, clock->mult, clock->zero, clock->cycles, clock->mask};
    const uint8_t flags[] = {clock->usable, clock->is_short};

    buffer_put(records, words, sizeof words);
    buffer_put(records, flags, sizeof flags);
    record_end(records, start);
}

static void put_id_index(struct buffer *records, const struct header_event_ids *ids)
{
    enum { ENTRY_WORDS = 4, ENTRIES_PER_RECORD = 2000 };
    word_list words = {0};

    array_each (entry, &ids->list) {
        if (entry->has_buffer)
            word_list_add(&words,
                          (const uint64_t[]){entry->id, entry->buffer, (uint64_t)entry->cpu,
                                             (uint64_t)entry->tid},
                          ENTRY_WORDS);
    }
    for (size_t done = 0, count; done < words.count; done += count * ENTRY_WORDS) {
        const size_t start = record_begin(records, RECORD_ID_INDEX, 0);

        count = MIN((words.count - done) / ENTRY_WORDS, ENTRIES_PER_RECORD);
        buffer_put_u64(records, count);
        buffer_put(records, words.items + done, count * ENTRY_WORDS * sizeof *words.items);
        record_end(records, start);
    }
    free(words.items);
}

static void put_trace_info(struct recording_header *header, const struct plan *plan,
                           struct trace_clock clock)
{
    const struct trace_run run = {&plan_trace_event(plan)->config, plan->context, plan->switches,
                                  clock, plan->stored_filter_text ?: ""};
    word_list *info = &header->info;

    plan->family->ops.write_info(&run, info);
    header->info_position = header->first_records.size;
    record_put_auxtrace_info(&header->first_records, plan->family->auxtrace_type, info->items,
                             info->count);
}

void header_update_hw_ids(struct recording_header *header, const struct family *family,
                          const hw_id_list *ids, struct writer *writer, struct problems *problems)
{
    struct buffer record = {0};

    if (ids->count == header->hw_id_count || !family || !family->ops.update_info)
        return;
    header->hw_id_count = ids->count;

    const char *warning = family->ops.update_info(&header->info, ids);
    if (warning)
        problem_warning(problems, NO_LOCATION, NULL, "%s", warning);
    record_put_auxtrace_info(&record, family->auxtrace_type, header->info.items,
                             header->info.count);
    writer_rewrite(writer, header->info_position, &record);
    memcpy(header->first_records.bytes + header->info_position, record.bytes, record.size);
    buffer_free(&record);
}

static void put_first_records(struct recording_header *header, const struct header_input *input,
                              struct problems *problems)
{
    const struct plan *plan = input->plan;
    const struct trace_clock clock = input->clock;
    struct buffer *records = &header->first_records;

    put_feature_records(header);
    features_put_midrs(records, plan, header->events.items[0].ids.items[0]);
    if (plan->stored_filter_text)
        annotation_put_filter(records, header->events.items[0].ids.items[0],
                              plan->stored_filter_text);
    if (clock.usable)
        put_time_conversion(records, &clock);
    else if (plan->family && plan->switches != SWITCHES_NONE)
        problem_warning(
            problems, NO_LOCATION, NULL,
            "the kernel's clock is not the CPU's counter, so a decoder cannot tell which "
            "thread ran when. Use --per-thread");
    put_id_index(records, input->ids);
    if (plan->family)
        put_trace_info(header, plan, clock);
    if (plan_covers_kernel(plan))
        header->kernel = synth_kernel_put_records(records, plan_sample_id_type(plan));
    if (plan_covers_kernel(plan) && !header->kernel.text_start)
        problem_warning(problems, NO_LOCATION, NULL,
                        "kernel addresses are hidden, so kernel code will have no symbols. Reading "
                        "the addresses needs CAP_SYSLOG, and kernel.kptr_restrict below 2");
}

void header_synthesize(struct recording_header *header, const struct header_input *input,
                       struct problems *problems)
{
    *header = (struct recording_header){.events = list_events(input->plan, input->ids)};

    struct buffer *sections = header->sections.bodies;
    features_put_sections(&header->sections, input->plan, input->argv);
    feature_put_event_desc(&sections[FEATURE_EVENT_DESC], &header->events);
    put_pmu_mappings(&sections[FEATURE_PMU_MAPPINGS], input->plan);
    event_features_put(&header->sections, input->plan);
    put_first_records(header, input, problems);
}

void header_free(struct recording_header *header)
{
    array_each (event, &header->events)
        free(event->ids.items);
    free(header->events.items);
    feature_sections_free(&header->sections);
    buffer_free(&header->first_records);
    kernel_code_free(&header->kernel);
    free(header->info.items);
}
