/* Time for the models: a timer on each CPU lets a model write while its driver has a ring open. */
#include "fake_trace.h"

#include <asm/irq_regs.h>
#include <linux/module.h>
#include <linux/version.h>

#define TICK ms_to_ktime(1)

static atomic_long_t total_bytes;
module_param_cb(bytes, &param_ops_long, &total_bytes.counter, 0444);

static struct tracer *this_tracer(struct model *model)
{
    return &model->tracers[smp_processor_id()];
}

static size_t run(struct tracer *tracer, size_t size, bool is_patient)
{
    struct stream *stream = tracer->stream;
    const u64 start = stream->written;

    while (stream->written - start < size && !(is_patient && stream_awaits_reader(stream))) {
        stream->unit_size = 0;
        if (!tracer->model->step(tracer, size - (stream->written - start)))
            break;
        /* An interrupt handler that finds no room does not always say TRUNCATED. */
        if (!tracer->stream) {
            stream_lose(stream);
            break;
        }
    }
    return stream->written - start;
}

static enum hrtimer_restart tick(struct hrtimer *timer)
{
    struct tracer *tracer = container_of(timer, struct tracer, timer);

    /* A task gets its new name during execve(), and the tests expect that name. */
    if (tracer->stream && !current->in_execve)
        run(tracer, settings.rate, settings.patient);
    hrtimer_forward_now(timer, TICK);
    return tracer->stream ? HRTIMER_RESTART : HRTIMER_NORESTART;
}

/* With interrupts off. */
void tracer_emit_unit(struct tracer *tracer)
{
    run(tracer, 1, false);
}

size_t tracer_emit(struct model *model, size_t size)
{
    struct tracer *tracer;

    local_irq_disable();
    tracer = this_tracer(model);
    tracer->is_exact = true;
    size = tracer->stream ? run(tracer, size, false) : 0;
    tracer->is_exact = false;
    local_irq_enable();
    return size;
}

void tracer_open(struct model *model, struct stream *stream)
{
    struct tracer *tracer = this_tracer(model);

    tracer->stream = stream;
    tracer->pending = 0;
    if (!hrtimer_callback_running(&tracer->timer))
        hrtimer_start(&tracer->timer, TICK, HRTIMER_MODE_REL_PINNED_HARD);
}

void tracer_close(struct model *model)
{
    struct tracer *tracer = this_tracer(model);

    hrtimer_try_to_cancel(&tracer->timer);
    tracer->stream = NULL;
}

/* A model has written so many bytes. */
void tracer_count(struct tracer *tracer, size_t size)
{
    tracer->pending += size;
    tracer->stream->written += size;
    tracer->stream->stalled = false;
    atomic_long_add((long)size, &total_bytes);
}

/* For address filters: whether the timer interrupted code in that range. `emit` is in all. */
bool tracer_is_within(unsigned long first, unsigned long last)
{
    struct pt_regs *registers = get_irq_regs();

    return !registers ||
           (instruction_pointer(registers) >= first && instruction_pointer(registers) <= last);
}

void tracer_init(struct model *model)
{
    for (int cpu = 0; cpu < GUEST_CPUS; cpu++) {
        struct tracer *tracer = &model->tracers[cpu];

        tracer->model = model;
#if LINUX_VERSION_CODE >= KERNEL_VERSION(6, 13, 0)
        hrtimer_setup(&tracer->timer, tick, CLOCK_MONOTONIC, HRTIMER_MODE_REL_PINNED_HARD);
#else
        hrtimer_init(&tracer->timer, CLOCK_MONOTONIC, HRTIMER_MODE_REL_PINNED_HARD);
        tracer->timer.function = tick;
#endif
    }
}
