/* What all the fake PMUs share: a timer that plays the hardware, writing into the AUX ring. */
#include "fake_trace.h"

#include <asm/irq_regs.h>
#include <linux/crc32.h>
#include <linux/hrtimer.h>
#include <linux/module.h>
#include <linux/slab.h>
#include <linux/vmalloc.h>

#define TICK ms_to_ktime(1)

/* Debian's 6.12 has the core's half of pausing. The timer runs on, and looks at the event. */
#ifdef PERF_PMU_CAP_AUX_PAUSE
#define PAUSE_FLAGS (PERF_EF_PAUSE | PERF_EF_RESUME)
#define PAUSE_CAPABILITY PERF_PMU_CAP_AUX_PAUSE
#else
#define PAUSE_FLAGS 0
#define PAUSE_CAPABILITY 0
#endif

/* One trace runs on a CPU at a time. */
struct tracer {
    struct perf_event *event;
    struct perf_output_handle handle;
    struct stream *stream; /* NULL unless a transfer is open */
    size_t written;        /* in that transfer */
    struct hrtimer timer;
};

static DEFINE_PER_CPU(struct tracer, tracers);

/* Totals that the traced workload watches. */
static atomic_long_t total_bytes;
static atomic_t total_stalls;
static atomic_t total_opens;
module_param_cb(bytes, &param_ops_long, &total_bytes.counter, 0444);
module_param_named(stalls, total_stalls.counter, int, 0444);
module_param_named(opens, total_opens.counter, int, 0644);

void unit_add(struct stream *stream, const void *bytes, size_t size)
{
    if (WARN_ON(size > UNIT_LIMIT - stream->unit_size))
        return;
    memcpy(stream->unit + stream->unit_size, bytes, size);
    stream->unit_size += size;
}

void unit_add_le(struct stream *stream, u64 value, size_t size)
{
    const __le64 bytes = cpu_to_le64(value);

    unit_add(stream, &bytes, size);
}

static void lose_trace(struct stream *stream)
{
    if (!stream || stream->stalled)
        return;
    stream->stalled = stream->needs_sync = true;
    stream->sequence += SEQUENCE_GAP;
    stream->unit_size = stream->unit_done = 0;
    stream->stalls++;
    atomic_inc(&total_stalls);
}

static void begin_transfer(struct tracer *tracer)
{
    struct perf_event *owner = tracer->event->parent ?: tracer->event;

    tracer->written = 0;
    tracer->stream = perf_aux_output_begin(&tracer->handle, tracer->event);
    if (!tracer->stream)
        lose_trace(owner->pmu_private);
    else if (tracer->stream->pmu->begin)
        perf_aux_output_flag(&tracer->handle,
                             tracer->stream->pmu->begin(tracer->stream, tracer->event));
}

static void end_transfer(struct tracer *tracer, u64 flags)
{
    if (!tracer->stream)
        return;
    perf_aux_output_flag(&tracer->handle, flags);
    if (tracer->stream->overwrite) {
        tracer->handle.head += tracer->written;
        if (!tracer->stream->pmu->head_counts)
            tracer->handle.head &= tracer->stream->ring_size - 1;
    }
    perf_aux_output_end(&tracer->handle, tracer->written);
    tracer->stream = NULL;
}

static size_t room_left(const struct tracer *tracer)
{
    return tracer->stream->overwrite ? SIZE_MAX : tracer->handle.size - tracer->written;
}

static void write_unit(struct tracer *tracer, size_t size)
{
    struct stream *stream = tracer->stream;
    const u8 *bytes = stream->unit + stream->unit_done;

    for (size_t i = 0; i < size; i++)
        stream->ring[(tracer->handle.head + tracer->written++) & (stream->ring_size - 1)] =
            bytes[i];
    stream->crc = crc32_le(stream->crc, bytes, size);
    stream->unit_done += size;
    stream->bytes += size;
    stream->stalled = false;
    atomic_long_add((long)size, &total_bytes);
}

static bool write_blank_tick(struct tracer *tracer)
{
    const size_t size = min_t(size_t, settings.rate, room_left(tracer));

    tracer->written += size;
    tracer->stream->bytes += size;
    tracer->stream->stalled = false;
    atomic_long_add((long)size, &total_bytes);
    return settings.patient || size == settings.rate;
}

/* Returns false if the ring is full. */
static bool write_tick(struct tracer *tracer)
{
    struct stream *stream = tracer->stream;

    if (settings.blank)
        return (settings.patient && room_left(tracer) < stream->ring_size / 4) ||
               write_blank_tick(tracer);
    for (size_t done = 0, size; done < settings.rate; done += size) {
        const size_t room = room_left(tracer);

        if (settings.patient && room < stream->ring_size / 4)
            return true;
        if (stream->unit_done == stream->unit_size) {
            stream->unit_size = stream->unit_done = 0;
            stream->pmu->produce(stream);
            if (!stream->unit_size)
                return true;
        }
        size = stream->unit_size - stream->unit_done;
        if (settings.split)
            size = min3(size, room, settings.rate - done);
        if (!size || size > room)
            return false;
        write_unit(tracer, size);
    }
    return true;
}

/* The kernel has turned each filter's file offset into an address in the running task. */
static bool is_filtered_out(struct perf_event *event)
{
    const struct perf_addr_filters_head *filters = perf_event_addr_filters(event);
    const unsigned long ip = get_irq_regs() ? instruction_pointer(get_irq_regs()) : 0;
    const struct perf_addr_filter *filter;
    bool has_ranges = false;
    int i = 0;

    if (!event->pmu->nr_addr_filters)
        return false;
    list_for_each_entry (filter, &filters->list, entry) {
        const struct perf_addr_filter_range *range = &event->addr_filter_ranges[i++];

        if (filter->action == PERF_ADDR_FILTER_ACTION_FILTER && ip - range->start < range->size)
            return false;
        has_ranges |= filter->action == PERF_ADDR_FILTER_ACTION_FILTER;
    }
    return has_ranges;
}

static bool is_paused(const struct perf_event *event)
{
#ifdef PERF_PMU_CAP_AUX_PAUSE
    return READ_ONCE(event->hw.aux_paused);
#else
    return !event;
#endif
}

static bool is_transfer_due(const struct tracer *tracer)
{
    const struct stream *stream = tracer->stream;

    if (stream->overwrite)
        return stream->pmu->head_counts && tracer->written >= stream->ring_size / 3;
    /* PTT hands over each of its DMA buffers as it fills. These are smaller. */
    if (stream->pmu->min_ring_size && tracer->written >= SZ_32K)
        return true;
    return tracer->handle.head + tracer->written >= tracer->handle.wakeup ||
           room_left(tracer) < stream->ring_size / 4;
}

static enum hrtimer_restart tick(struct hrtimer *timer)
{
    struct tracer *tracer = container_of(timer, struct tracer, timer);
    struct stream *stream = tracer->stream;
    bool has_room;

    if (!stream)
        return HRTIMER_NORESTART;
    has_room = current->in_execve || is_paused(tracer->event) || is_filtered_out(tracer->event) ||
               write_tick(tracer);
    if (!has_room && !settings.silent) {
        lose_trace(stream);
        end_transfer(tracer, PERF_AUX_FLAG_TRUNCATED);
    } else if (is_transfer_due(tracer)) {
        end_transfer(tracer, 0);
        begin_transfer(tracer);
    }
    hrtimer_forward_now(timer, TICK);
    return tracer->stream ? HRTIMER_RESTART : HRTIMER_NORESTART;
}

static void start_event(struct perf_event *event, int flags)
{
    struct tracer *tracer = this_cpu_ptr(&tracers);

    if (flags & PAUSE_FLAGS)
        return;
    event->hw.state = 0;
    if (tracer->event != event)
        return;
    begin_transfer(tracer);
    if (settings.broken)
        end_transfer(tracer, PERF_AUX_FLAG_TRUNCATED);
    if (tracer->stream)
        hrtimer_start(&tracer->timer, TICK, HRTIMER_MODE_REL_PINNED_HARD);
}

static void stop_event(struct perf_event *event, int flags)
{
    struct tracer *tracer = this_cpu_ptr(&tracers);
    const struct stream *stream = tracer->stream;

    if (tracer->event != event || (flags & PAUSE_FLAGS))
        return;
    hrtimer_try_to_cancel(&tracer->timer);
    /* Like real hardware, it stops between packets if there is room. */
    if (stream)
        write_unit(tracer, min(stream->unit_size - stream->unit_done, room_left(tracer)));
    end_transfer(tracer, 0);
    event->hw.state = PERF_HES_STOPPED | PERF_HES_UPTODATE;
}

static int add_event(struct perf_event *event, int flags)
{
    struct tracer *tracer = this_cpu_ptr(&tracers);

    if (fake_of(event)->cpus && !(fake_of(event)->cpus & BIT(smp_processor_id())))
        return 0;
    if (tracer->event)
        return -EBUSY;
    tracer->event = event;
    event->hw.state = PERF_HES_STOPPED;
    if (flags & PERF_EF_START)
        start_event(event, 0);
    return 0;
}

static void delete_event(struct perf_event *event, int flags)
{
    stop_event(event, flags);
    if (this_cpu_ptr(&tracers)->event == event)
        this_cpu_ptr(&tracers)->event = NULL;
}

static void read_event(struct perf_event *event)
{
    (void)event;
}

static int init_event(struct perf_event *event)
{
    const struct perf_event_attr *attr = &event->attr;
    int error;

    if (attr->type != event->pmu->type)
        return -ENOENT;
    error = fake_of(event)->check_event ? fake_of(event)->check_event(event) : 0;
    if (event->parent)
        return error;
    atomic_inc(&total_opens);
    log_line("open pmu=%s cpu=%d error=%d config=%#llx config1=%#llx config2=%#llx period=%llu "
             "user=%d kernel=%d\n",
             fake_of(event)->name, event->cpu, error, attr->config, attr->config1, attr->config2,
             attr->sample_period, !attr->exclude_user, !attr->exclude_kernel);
    return error;
}

static void *setup_aux(struct perf_event *event, void **addresses, int count, bool overwrite)
{
    struct page **pages;
    struct stream *stream;

    if ((overwrite && fake_of(event)->is_device) ||
        (size_t)count << PAGE_SHIFT < fake_of(event)->min_ring_size)
        return NULL;
    pages = kvcalloc(count, sizeof *pages, GFP_KERNEL);
    stream = kzalloc(sizeof *stream, GFP_KERNEL);
    for (int i = 0; pages && i < count; i++)
        pages[i] = virt_to_page(addresses[i]);
    if (pages && stream)
        *stream = (struct stream){.pmu = fake_of(event),
                                  .attr = event->attr,
                                  .cpu = event->cpu,
                                  .ring = vmap(pages, count, VM_MAP, PAGE_KERNEL),
                                  .ring_size = (size_t)count << PAGE_SHIFT,
                                  .overwrite = overwrite,
                                  .needs_sync = true,
                                  .crc = ~0U};
    kvfree(pages);
    if (stream && !stream->ring) {
        kfree(stream);
        return NULL;
    }
    event->pmu_private = stream;
    return stream;
}

static void free_aux(void *private)
{
    struct stream *stream = private;

    log_line("ring pmu=%s cpu=%d size=%zu bytes=%llu crc=%#x stalls=%u made=%llu\n",
             stream->pmu->name, stream->cpu, stream->ring_size, stream->bytes, ~stream->crc,
             stream->stalls, stream->sequence);
    vunmap(stream->ring);
    kfree(stream);
}

static long copy_into_sample(struct perf_event *event, struct perf_output_handle *sample,
                             unsigned long size)
{
    typeof(perf_output_copy_aux) *copy = (void *)settings.copy_aux; // NOLINT(*-int-to-ptr)
    struct tracer *tracer = this_cpu_ptr(&tracers);
    const unsigned long head = tracer->handle.head + tracer->written;

    return copy && tracer->event == event && tracer->stream
               ? copy(&tracer->handle, sample, head - size, head)
               : 0;
}

static int check_filters(struct list_head *filters)
{
    const struct perf_addr_filter *filter;

    list_for_each_entry (filter, filters, entry)
        log_line("filter action=%d offset=%#lx size=%#lx in_file=%d\n", filter->action,
                 filter->offset, filter->size, !!filter->path.dentry);
    return 0;
}

static void sync_filters(struct perf_event *event)
{
    (void)event;
}

static int register_pmu(struct fake_pmu *fake)
{
    fake->pmu = (struct pmu){
        .module = THIS_MODULE,
        .task_ctx_nr = fake->is_device ? perf_invalid_context : perf_sw_context,
        .capabilities =
            PERF_PMU_CAP_EXCLUSIVE |
            (fake->is_device ? PERF_PMU_CAP_NO_EXCLUDE : PERF_PMU_CAP_ITRACE | PAUSE_CAPABILITY),
        .event_init = init_event,
        .add = add_event,
        .del = delete_event,
        .start = start_event,
        .stop = stop_event,
        .read = read_event,
        .setup_aux = setup_aux,
        .free_aux = free_aux,
        .snapshot_aux = fake->goes_in_samples ? copy_into_sample : NULL,
        .nr_addr_filters = fake->filters,
        .addr_filters_validate = check_filters,
        .addr_filters_sync = sync_filters,
    };
    return perf_pmu_register(&fake->pmu, fake->name, -1) ?: add_sysfs_files(fake);
}

/* The kernel patches its scheduler when the first task event opens and when the last one closes. */
static int keep_scheduler_patched(void)
{
    struct perf_event_attr attr = {
        .type = PERF_TYPE_SOFTWARE, .size = sizeof attr, .config = PERF_COUNT_SW_DUMMY};

    return PTR_ERR_OR_ZERO(perf_event_create_kernel_counter(&attr, -1, current, NULL, NULL));
}

/* There is no way out: the guest is switched off with the module in it. */
static int __init fake_trace_init(void)
{
    static struct fake_pmu *const pmus[] = {&fake_intel_pt,   &fake_intel_bts, &fake_arm_spe_0,
                                            &fake_arm_spe_1,  &fake_cs_etm,    &fake_hisi_ptt_0,
                                            &fake_hisi_ptt_1, &fake_hisi_pmcu};
    int error = log_init() ?: keep_scheduler_patched();
    int cpu;

    for_each_possible_cpu (cpu) {
        struct hrtimer *timer = &per_cpu_ptr(&tracers, cpu)->timer;

        hrtimer_init(timer, CLOCK_MONOTONIC, HRTIMER_MODE_REL_PINNED_HARD);
        timer->function = tick;
    }
    for (size_t i = 0; i < ARRAY_SIZE(pmus) && !error; i++)
        error = register_pmu(pmus[i]);
    return error;
}

module_init(fake_trace_init);
MODULE_DESCRIPTION("Trace PMUs without hardware, for testing auxcap");
MODULE_LICENSE("Dual MIT/GPL");
