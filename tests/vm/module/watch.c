/* Stands between a driver and the perf core, and notes what passes. */
#include "fake_trace.h"

#include <linux/kprobes.h>
#include <linux/module.h>

static struct watched_pmu pmus[16];

static atomic_t total_opens;
module_param_named(opens, total_opens.counter, int, 0644);

/* NULL finds a free entry. */
static struct watched_pmu *find_pmu(const struct pmu *pmu)
{
    struct watched_pmu *watched = pmus;

    while (watched->pmu != pmu)
        watched++;
    return watched;
}

static int init_event(struct perf_event *event)
{
    const struct perf_event_attr attr = event->attr;
    const struct watched_pmu *watched = find_pmu(event->pmu);
    const int error = watched->original.event_init(event);

    if (event->parent || attr.type != watched->pmu->type)
        return error;
    atomic_inc(&total_opens);
    log_line("open pmu=%s cpu=%d error=%d config=%#llx config1=%#llx config2=%#llx period=%llu "
             "user=%d kernel=%d\n",
             watched->name, event->cpu, error, attr.config, attr.config1, attr.config2,
             attr.sample_period, !attr.exclude_user, !attr.exclude_kernel);
    return error;
}

static void *setup_aux(struct perf_event *event, void **pages, int count, bool overwrite)
{
    const struct watched_pmu *watched = find_pmu(event->pmu);
    void *private = watched->original.setup_aux(event, pages, count, overwrite);

    if (private)
        stream_add(&(struct stream){.pmu = watched,
                                    .buffer = event->rb,
                                    .private = private,
                                    .attr = event->attr,
                                    .cpu = event->cpu,
                                    .pages = pages,
                                    .ring_size = (size_t)count << PAGE_SHIFT,
                                    .overwrite = overwrite});
    return private;
}

static void free_aux(void *private)
{
    struct stream *stream = stream_find(NULL, private);
    const struct watched_pmu *watched = stream->pmu;

    stream_remove(stream);
    watched->original.free_aux(private);
}

/* CoreSight tracers that start and stop together lose trace, so only `racing` lets them. */
static DEFINE_RAW_SPINLOCK(turn);
static atomic_t starts_and_stops;

static int add_event(struct perf_event *event, int flags)
{
    const bool takes_turns = !settings.racing;
    int error;

    if (takes_turns)
        raw_spin_lock(&turn);
    error = find_pmu(event->pmu)->original.add(event, flags);
    if (takes_turns)
        raw_spin_unlock(&turn);
    atomic_inc(&starts_and_stops);
    return error;
}

static void remove_event(struct perf_event *event, int flags)
{
    const bool takes_turns = !settings.racing;

    if (takes_turns)
        raw_spin_lock(&turn);
    find_pmu(event->pmu)->original.del(event, flags);
    if (takes_turns)
        raw_spin_unlock(&turn);
}

/* The driver has looked at the sink by now, and has yet to release the sink. */
static void await_other_tracer(void)
{
    const int count = atomic_inc_return(&starts_and_stops);
    const ktime_t end = ktime_add_us(ktime_get(), 500);

    while (atomic_read(&starts_and_stops) == count && ktime_before(ktime_get(), end))
        cpu_relax();
}

/* The callback is not told the event, but only one PMU in each guest has address filters. */
static int (*drivers_filter_check)(struct list_head *filters);

static int check_filters(struct list_head *filters)
{
    const struct perf_addr_filter *filter;

    list_for_each_entry (filter, filters, entry)
        log_line("filter action=%d offset=%#lx size=%#lx in_file=%d\n", filter->action,
                 filter->offset, filter->size, !!filter->path.dentry);
    return drivers_filter_check(filters);
}

int watch_pmu_register(struct pmu *pmu, const char *name, struct module *owner)
{
    struct watched_pmu *watched = find_pmu(NULL);

    pmu->module = owner;
    watched->pmu = pmu;
    watched->original = *pmu;
    watched->model = model_of_pmu(name);
    strscpy(watched->name, name, sizeof watched->name);

    pmu->event_init = init_event;
    pmu->setup_aux = setup_aux;
    pmu->free_aux = free_aux;
    if (!strcmp(name, "cs_etm")) {
        pmu->add = add_event;
        pmu->del = remove_event;
    }
    if (pmu->addr_filters_validate)
        drivers_filter_check = xchg(&pmu->addr_filters_validate, check_filters);
    return perf_pmu_register(pmu, name, -1);
}
EXPORT_SYMBOL_GPL(watch_pmu_register);

/* Removes each PMU that the module still has. */
void watch_pmu_unregister(struct module *owner)
{
    for (size_t i = 0; i < ARRAY_SIZE(pmus); i++) {
        if (pmus[i].pmu && pmus[i].original.module == owner)
            perf_pmu_unregister(xchg(&pmus[i].pmu, NULL));
    }
}
EXPORT_SYMBOL_GPL(watch_pmu_unregister);

void *watch_output_begin(struct perf_output_handle *handle, struct perf_event *event)
{
    void *private = perf_aux_output_begin(handle, event);

    if (private)
        tracer_open(find_pmu(event->pmu)->model, stream_find(NULL, private));
    else
        stream_lose(stream_find((event->parent ?: event)->rb, NULL));
    return private;
}
EXPORT_SYMBOL_GPL(watch_output_begin);

int watch_output_skip(struct perf_output_handle *handle, unsigned long size)
{
    if (size <= handle->size)
        stream_commit(stream_find(handle->rb, NULL), size);
    return perf_aux_output_skip(handle, size);
}
EXPORT_SYMBOL_GPL(watch_output_skip);

void watch_output_end(struct perf_output_handle *handle, unsigned long size)
{
    struct stream *stream = stream_find(handle->rb, NULL);

    tracer_close(stream->pmu->model);
    stream_commit(stream, size);
    if (handle->aux_flags & PERF_AUX_FLAG_TRUNCATED)
        stream_lose(stream);
    perf_aux_output_end(handle, size);
    if (settings.racing == (size ? RACE_WITH_START : RACE_WITH_STOP))
        await_other_tracer();
}
EXPORT_SYMBOL_GPL(watch_output_end);

/* A kprobe that is registered disabled gives an address, and patches no code. */
void *watch_kernel_symbol(const char *name)
{
    struct kprobe probe = {.symbol_name = "kallsyms_lookup_name", .flags = KPROBE_FLAG_DISABLED};
    void *(*look_up)(const char *name);

    if (WARN_ON(register_kprobe(&probe)))
        return NULL;
    look_up = (void *)probe.addr;
    unregister_kprobe(&probe);
    return look_up(name);
}
EXPORT_SYMBOL_GPL(watch_kernel_symbol);
