/* Checks how the trace is to be kept and steered: snapshots, samples, pauses and control. */
#include "pmu/base/text.h"
#include "src/capture/control.h"
#include "src/plan/planner.h"

#include <inttypes.h>
#include <sys/param.h>
#include <unistd.h>

#define DEFAULT_SAMPLE_SIZE (4 * KIB)
#define SAMPLE_SIZE_LIMIT (60 * KIB) /* a record is under 64 KiB */

/* What a decoder needs after a sync point before it can show anything. */
enum { SYNC_ALLOWANCE = 256 };

/* Where snapshots were asked for, outright or by an option that implies them. */
static struct place snapshot_place(const struct record_options *options)
{
    if (options->snapshot.on)
        return options->snapshot.place;
    if (options->snapshot_on.text)
        return options->snapshot_on.place;
    return options->split.on ? options->split.place : NOWHERE;
}

enum trace_mode asked_mode(const struct record_options *options)
{
    if (is_given(snapshot_place(options)))
        return MODE_SNAPSHOT;
    return options->aux_sample.on ? MODE_SAMPLES : MODE_FULL;
}

bool require_family(const struct planner *planner, struct place place, const char *key,
                    bool capable, const char *reason)
{
    const struct family *family = planner->plan->family;

    if (!family)
        return problem_error(
            planner->problems, place, key,
            "%s needs a trace, and there are only sampled events. Add one with -e, or leave it out",
            key);
    return capable || problem_error(planner->problems, place, key, "%s %s. Leave %s out",
                                    family->name, reason, key);
}

static void check_snapshots(const struct planner *planner)
{
    const struct record_options *options = planner->options;
    const struct family *family = planner->plan->family;

    require_family(planner, snapshot_place(options), "snapshot", family && family->snapshots,
                   "has a driver that cannot overwrite its buffer, so it takes no snapshots");
    if (options->aux_sample.on)
        problem_error(planner->problems, options->aux_sample.place, "aux_sample",
                      "snapshots and aux_sample exclude each other. Keep one of them");
    if (is_given(options->snapshot.place) && !options->snapshot.on)
        problem_error(planner->problems, options->snapshot.place, "snapshot",
                      "snapshot_on and split need snapshots. Turn them on, or leave those out");
}

static uint64_t sample_size(const struct record_options *options)
{
    return options->aux_sample.size ? options->aux_sample.size : DEFAULT_SAMPLE_SIZE;
}

static void put_trace_in_samples(const struct planner *planner)
{
    struct plan *plan = planner->plan;
    const struct place place = planner->options->aux_sample.place;
    const uint64_t size = sample_size(planner->options);

    if (!require_family(planner, place, "aux_sample", plan->family && plan->family->goes_in_samples,
                        "cannot copy its trace into samples"))
        return;
    if (!planner->request->samples.count)
        problem_error(planner->problems, place, "aux_sample",
                      "aux_sample needs an event whose samples carry the trace. Add one, such as "
                      "-e branch-misses:u");
    if (size > SAMPLE_SIZE_LIMIT)
        problem_error(planner->problems, place, "aux_sample",
                      "Invalid aux_sample. Valid values are: up to %s",
                      size_text(SAMPLE_SIZE_LIMIT).text);
    array_each (event, &plan->events) {
        if (event->role == ROLE_SAMPLE && !event->config.aux_action) {
            event->attr.fields.sample_type |= PERF_SAMPLE_AUX;
            event->attr.fields.aux_sample_size = (uint32_t)size;
            event->in_trace_group = true;
        }
    }
}

static void check_aux_actions(const struct planner *planner)
{
    struct plan *plan = planner->plan;

    array_each (event, &plan->events) {
        const enum aux_action action = event->config.aux_action;
        const struct place place = event->config.aux_action_place;

        if (!action || !require_family(planner, place, "aux-action",
                                       plan->family && plan->family->can_pause, "cannot pause"))
            continue;
        if ((event->role == ROLE_TRACE) != (action == AUX_START_PAUSED))
            problem_error(
                planner->problems, place, "aux-action",
                "start-paused goes on the trace, and pause or resume on another event. Move it");
        event->in_trace_group = event->role == ROLE_SAMPLE;
    }
}

static void check_steering(const struct planner *planner)
{
    const struct record_options *options = planner->options;
    AUTO_FREE char *fault = options->control.text ? control_check(options->control.text) : NULL;

    if (fault)
        problem_error(planner->problems, options->control.place, "control", "%s", fault);
    if (options->delay.value == DELAY_UNTIL_TOLD && !options->control.text)
        problem_error(planner->problems, options->delay.place, "delay",
                      "a delay of -1 waits for the command enable. Add --control");
    if (options->delay.value && plan_is_software(planner->plan))
        require_family(planner, options->delay.place, "delay", false,
                       "follows the command from its start");
    if (is_given(options->max_size.place) && !options->max_size.value)
        problem_error(planner->problems, options->max_size.place, "max_size",
                      "a max_size of 0 leaves room for nothing. Raise it, or leave it out");
}

static void check_kcore(const struct planner *planner)
{
    const struct plan *plan = planner->plan;
    const struct place place = planner->options->kcore.place;

    if (planner->options->split.on)
        problem_error(planner->problems, place, "kcore",
                      "kcore and split exclude each other. Keep one of them");
    else if (plan->access.certain && access("/proc/kcore", R_OK) != 0)
        problem_error(
            planner->problems, place, "kcore",
            "kcore needs root, and a kernel that has /proc/kcore. Run as root, or leave it out");
    else if (!plan_covers_kernel(plan))
        problem_warning(planner->problems, place, "kcore",
                        "kcore is of no use unless the kernel is traced. Set the scope to both");
}

void plan_mode(const struct planner *planner)
{
    if (planner->plan->context.mode == MODE_SNAPSHOT)
        check_snapshots(planner);
    if (planner->plan->context.mode == MODE_SAMPLES)
        put_trace_in_samples(planner);
    if (planner->options->kcore.on)
        check_kcore(planner);
    check_aux_actions(planner);
    check_steering(planner);
}

static void check_sync_period(const struct planner *planner, struct place place, const char *key,
                              uint64_t size)
{
    const struct plan *plan = planner->plan;
    const uint64_t period =
        plan->family->sync_period ? plan->family->sync_period(&plan->events.items[0].config) : 0;

    if (period && size <= period + SYNC_ALLOWANCE)
        problem_warning(
            planner->problems, place, key,
            "%s may hold no sync point, as they are %s apart, and then cannot be decoded. "
            "Make it larger, or lower psb_period",
            size_text(size).text, size_text(period).text);
}

/* A trace in software has no ring, and keeps as much in memory for each thread. */
static uint64_t ring_size(const struct plan *plan)
{
    const struct size_option *asked = &plan->options->aux_size;

    if (!plan_is_software(plan))
        return plan->buffers.aux_size;
    if (is_given(asked->place))
        return asked->value * (asked->in_pages ? 4 * KIB : 1);
    return plan->options->snapshot.size ? plan->options->snapshot.size : DEFAULT_AUX_SIZE;
}

void plan_mode_sizes(const struct planner *planner)
{
    struct plan *plan = planner->plan;
    const struct record_options *options = planner->options;
    const bool in_samples = plan->context.mode == MODE_SAMPLES;
    const struct place place = in_samples ? options->aux_sample.place : snapshot_place(options);
    const char *key = in_samples ? "aux_sample" : "snapshot";
    const uint64_t ring = ring_size(plan);
    const uint64_t asked = in_samples ? sample_size(options) : options->snapshot.size;

    if (!plan->family || plan->context.mode == MODE_FULL)
        return;
    if (asked > ring)
        problem_error(planner->problems, place, key,
                      "%s is more than the trace buffer's %s. Lower it, or raise aux_size",
                      size_text(asked).text, size_text(ring).text);
    if (in_samples && asked + 4 * KIB > plan->buffers.data_size)
        problem_error(
            planner->problems, place, key,
            "a sample with %s does not fit the data buffer's %s. Lower it, or raise data_size",
            size_text(asked).text, size_text(plan->buffers.data_size).text);
    plan->snapshot_size = asked ? asked : ring;
    check_sync_period(planner, place, key, plan->snapshot_size);
}
