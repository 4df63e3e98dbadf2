/* Checks the options for snapshots, AUX sampling, aux-action, --kcore and --control. */
#include "config/control_spec.h"
#include "pmu/base/text.h"
#include "src/plan/steps.h"

#include <inttypes.h>
#include <sys/param.h>
#include <unistd.h>

#define DEFAULT_SAMPLE_SIZE (4 * KIB)
#define SAMPLE_SIZE_LIMIT (60 * KIB) /* a record is under 64 KiB */

/* The bytes of trace that a decoder needs after a sync point to produce any output. */
enum { SYNC_MARGIN = 256 };

static void check_snapshots(const struct planner *planner)
{
    const struct record_options *options = planner->options;
    const struct family *family = planner->plan->family;
    const struct source_location location = planner_snapshot_location(options);
    const bool is_for_overwrite = !option_is_given(location);

    planner_require_family(planner, is_for_overwrite ? options->overwrite.location : location,
                           is_for_overwrite ? "overwrite" : "snapshot",
                           family && family->caps.snapshots,
                           "cannot take snapshots, because its driver cannot overwrite the buffer");
    if (option_is_given(planner_aux_sample_location(planner->request)))
        problem_error(planner->problems, planner_aux_sample_location(planner->request),
                      "aux_sample",
                      "snapshots and aux_sample exclude each other. Keep one of them");
    if (option_is_given(options->snapshot.location) && !options->snapshot.on)
        problem_error(planner->problems, options->snapshot.location, "snapshot",
                      "snapshot_on, max_snapshots, split and overwrite need snapshots. Turn "
                      "snapshots on, or leave those options out");
}

/* The bytes of trace in each of the event's samples. The term overrides --aux-sample. */
static uint64_t sample_size(const struct record_options *options, const struct planned_event *event)
{
    const struct event_config *config = &event->config;

    if (option_is_given(config->aux_sample_location))
        return config->aux_sample_size;
    if (event->role != ROLE_SAMPLE || config->aux_action || config->aux_output ||
        !options->aux_sample.on)
        return 0;
    return options->aux_sample.size ?: DEFAULT_SAMPLE_SIZE;
}

static uint64_t largest_sample_size(const struct plan *plan)
{
    uint64_t largest = 0;

    array_each (event, &plan->events)
        largest = MAX(largest, sample_size(plan->options, event));
    return largest;
}

static void set_up_aux_sampling(const struct planner *planner)
{
    struct plan *plan = planner->plan;
    const struct source_location location = planner_aux_sample_location(planner->request);

    if (!planner_require_family(planner, location, "aux_sample",
                                plan->family && plan->family->caps.aux_sampling,
                                "cannot copy its trace into samples"))
        return;
    if (!planner->request->samples.count)
        problem_error(planner->problems, location, "aux_sample",
                      "aux_sample needs an event whose samples carry the trace. Add such an event, "
                      "for example -e branch-misses:u");
    if (largest_sample_size(plan) > SAMPLE_SIZE_LIMIT)
        problem_error(planner->problems, location, "aux_sample",
                      "Invalid aux_sample. Valid values are: up to %s",
                      number_size_text(SAMPLE_SIZE_LIMIT).text);
    array_each (event, &plan->events) {
        const uint64_t size = sample_size(planner->options, event);

        if (size) {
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
        const struct source_location location = event->config.aux_action_location;

        if (!action ||
            !planner_require_family(planner, location, "aux-action",
                                    plan->family && plan->family->caps.can_pause, "cannot pause"))
            continue;
        if ((event->role == ROLE_TRACE) != (action == AUX_START_PAUSED))
            problem_error(planner->problems, location, "aux-action",
                          "aux-action=start-paused belongs on the trace event, and pause or resume "
                          "on another event. Move the term");
        else if (plan->family && !plan_uses_perf_events(plan))
            problem_error(planner->problems, location, "aux-action",
                          "no event can pause or resume %s. Use resume_on and pause_on",
                          plan->family->name);
        event->in_trace_group = event->role == ROLE_SAMPLE;
    }
}

static void check_control(const struct planner *planner)
{
    const struct record_options *options = planner->options;
    AUTO_FREE char *error =
        options->control.text ? control_spec_check(options->control.text) : NULL;

    if (error)
        problem_error(planner->problems, options->control.location, "control", "%s", error);
    if (options->delay.value == DELAY_UNTIL_TOLD && !options->control.text)
        problem_error(planner->problems, options->delay.location, "delay",
                      "a delay of -1 waits for the control command \"enable\". Add --control");
    if (option_is_given(options->max_size.location) && !options->max_size.value)
        problem_error(
            planner->problems, options->max_size.location, "max_size",
            "with a max_size of 0, nothing would be recorded. Raise max_size, or leave it out");
}

static void check_kcore(const struct planner *planner)
{
    const struct plan *plan = planner->plan;
    const struct source_location location = planner->options->kcore.location;

    if (planner->options->split.on)
        problem_error(planner->problems, location, "kcore",
                      "kcore and %s exclude each other. Keep one of them",
                      planner->options->switch_output.on ? "switch_output" : "split");
    else if (plan->permissions.is_this_machine && access("/proc/kcore", R_OK) != 0)
        problem_error(
            planner->problems, location, "kcore",
            "kcore needs root, and a kernel that has /proc/kcore. Run as root, or leave it out");
    else if (!plan_covers_kernel(plan))
        problem_warning(planner->problems, location, "kcore",
                        "kcore is of no use unless the kernel is traced. Set the scope to both");
}

void planner_check_mode(const struct planner *planner)
{
    if (planner->plan->context.mode == MODE_SNAPSHOT)
        check_snapshots(planner);
    if (planner->plan->context.mode == MODE_SAMPLES)
        set_up_aux_sampling(planner);
    if (planner->options->kcore.on)
        check_kcore(planner);
    check_aux_actions(planner);
    check_control(planner);
}

static void check_sync_period(const struct planner *planner, struct source_location location,
                              const char *key, uint64_t size)
{
    const struct plan *plan = planner->plan;
    const struct planned_event *trace = plan_trace_event(plan);
    const uint64_t period =
        trace && plan->family->ops.sync_period ? plan->family->ops.sync_period(&trace->config) : 0;

    if (period && size <= period + SYNC_MARGIN)
        problem_warning(
            planner->problems, location, key,
            "%s may hold no sync point, because sync points are %s apart. Trace without a sync "
            "point cannot be decoded. Raise the size, or lower psb_period",
            number_size_text(size).text, number_size_text(period).text);
}

void planner_check_mode_sizes(const struct planner *planner)
{
    struct plan *plan = planner->plan;
    const struct record_options *options = planner->options;
    const bool in_samples = plan->context.mode == MODE_SAMPLES;
    const struct source_location location = in_samples
                                                ? planner_aux_sample_location(planner->request)
                                                : planner_snapshot_location(options);
    const char *key = in_samples ? "aux_sample" : "snapshot";
    const uint64_t ring = plan->buffers.aux_size;
    const uint64_t requested = in_samples ? largest_sample_size(plan) : options->snapshot.size;

    if (!plan->family || plan->context.mode == MODE_FULL)
        return;
    if (requested > ring)
        problem_error(planner->problems, location, key,
                      "%s is more than the trace buffer's %s. Lower the size, or raise aux_size",
                      number_size_text(requested).text, number_size_text(ring).text);
    if (in_samples && requested + 4 * KIB > plan->buffers.data_size)
        problem_error(planner->problems, location, key,
                      "a sample with %s of trace does not fit the data buffer's %s. Lower the "
                      "size, or raise data_size",
                      number_size_text(requested).text,
                      number_size_text(plan->buffers.data_size).text);
    plan->snapshot_size = requested ? requested : ring;
    check_sync_period(planner, location, key, plan->snapshot_size);
}
