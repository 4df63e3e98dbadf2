/* An invented driver for HiSilicon PMCU, which Linux has no driver for. */
#include "pmcu.h"

#include <linux/device.h>
#include <linux/module.h>

enum { LONGEST_PERIOD_MS = 85899 };

u32 pmcu_events[PMCU_EVENT_LIMIT];
unsigned int pmcu_event_count;

static struct perf_output_handle handle;

static ssize_t user_events_show(struct device *device, struct device_attribute *attribute,
                                char *text)
{
    int size = 0;

    (void)device, (void)attribute;
    for (unsigned int i = 0; i < pmcu_event_count; i++)
        size += sysfs_emit_at(text, size, "0x%04x\n", pmcu_events[i]);
    return size;
}

static ssize_t user_events_store(struct device *device, struct device_attribute *attribute,
                                 const char *text, size_t size)
{
    (void)device, (void)attribute;
    for (pmcu_event_count = 0; pmcu_event_count < PMCU_EVENT_LIMIT && *(text = skip_spaces(text));)
        pmcu_events[pmcu_event_count++] = simple_strtoul(text, (char **)&text, 16);
    return (ssize_t)size;
}

static DEVICE_ATTR_ADMIN_RW(user_events);
PMU_EVENT_ATTR_STRING(cpumask, cpumask_file, "1");
PMU_EVENT_ATTR_STRING(monitored_cpus, monitored_cpus_file, "0-15");
PMU_FORMAT_ATTR(nr_sample, "config:0-31");
PMU_FORMAT_ATTR(sample_period_ms, "config:32-63");
PMU_FORMAT_ATTR(pmccfiltr, "config1:0-7");

static const struct attribute_group *groups[] = {
    &(struct attribute_group){
        .attrs = (struct attribute *[]){&dev_attr_user_events.attr, &cpumask_file.attr.attr,
                                        &monitored_cpus_file.attr.attr, NULL}},
    &(struct attribute_group){.name = "format",
                              .attrs = (struct attribute *[]){&format_attr_nr_sample.attr,
                                                              &format_attr_sample_period_ms.attr,
                                                              &format_attr_pmccfiltr.attr, NULL}},
    NULL,
};

static void restart_transfer(const struct tracer *tracer)
{
    struct perf_event *event = handle.event;

    watch_output_end(&handle, tracer->pending);
    watch_output_begin(&handle, event);
}

static bool step(struct tracer *tracer, size_t limit)
{
    struct stream *stream = tracer->stream;
    const u64 head = handle.head + tracer->pending;

    (void)limit;
    pmcu_produce(stream);
    if (!stream->unit_size)
        return false;
    if (tracer->pending + stream->unit_size > handle.size)
        restart_transfer(tracer);
    if (!tracer->stream)
        return true;
    if (stream->unit_size > handle.size) {
        watch_output_end(&handle, 0);
        return true;
    }
    for (size_t i = 0; i < stream->unit_size; i++)
        *stream_ring_at(stream, head + i) = stream->unit[i];
    tracer_count(tracer, stream->unit_size);
    if (head + stream->unit_size >= handle.wakeup)
        restart_transfer(tracer);
    return true;
}

static void start_event(struct perf_event *event, int flags)
{
    (void)flags;
    watch_output_begin(&handle, event);
}

static void stop_event(struct perf_event *event, int flags)
{
    (void)flags;
    if (handle.event == event)
        watch_output_end(&handle, pmcu_model.tracers[smp_processor_id()].pending);
}

static int add_event(struct perf_event *event, int flags)
{
    if (flags & PERF_EF_START)
        start_event(event, 0);
    return 0;
}

static void read_event(struct perf_event *event)
{
    (void)event;
}

static int init_event(struct perf_event *event)
{
    if (event->attr.type != event->pmu->type)
        return -ENOENT;
    return pmcu_event_count && event->attr.config >> 32 <= LONGEST_PERIOD_MS ? 0 : -EINVAL;
}

static void *setup_aux(struct perf_event *event, void **pages, int count, bool overwrite)
{
    (void)event, (void)count;
    return overwrite ? NULL : pages;
}

static void free_aux(void *private)
{
    (void)private;
}

static int register_pmu(void)
{
    static struct pmu pmu = {
        .task_ctx_nr = perf_invalid_context,
        .capabilities = PERF_PMU_CAP_EXCLUSIVE | PERF_PMU_CAP_NO_EXCLUDE,
        .attr_groups = groups,
        .event_init = init_event,
        .add = add_event,
        .del = stop_event,
        .start = start_event,
        .stop = stop_event,
        .read = read_event,
        .setup_aux = setup_aux,
        .free_aux = free_aux,
    };

    return watch_pmu_register(&pmu, "hisi_pmcu_sccl3", THIS_MODULE);
}

struct model pmcu_model = {.name = "hisi_pmcu", .init = register_pmu, .step = step};
