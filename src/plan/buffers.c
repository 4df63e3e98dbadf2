/* Sizes the data and AUX rings so that they fit the limit on locked memory. */
#include "pmu/base/number.h"
#include "src/plan/steps.h"

#include <inttypes.h>
#include <sys/param.h>

#define PREFERRED_MIN_SIZE (512 * KIB)
#define RING_SIZE_LIMIT (4 * GIB)
#define ASSUMED_PAGE_SIZE (4 * KIB)

/* MAX_PAGE_ORDER with 4 KiB pages. With larger pages, no limit that follows from it is reached. */
enum { MAX_PAGE_ORDER = 10 };

struct ring_rule {
    const char *key;
    const struct size_option *option;
    uint64_t minimum;
    uint64_t maximum;
    uint64_t preferred;
    uint64_t *size;
};

/* The size that the user gave, or 0 if the option is absent or invalid. */
static uint64_t requested_size(const struct planner *planner, const struct ring_rule *rule)
{
    const struct size_option *option = rule->option;
    const uint64_t unit = option->in_pages ? planner->plan->buffers.page_size : 1;

    if (!option_is_given(option->location))
        return 0;
    if (option->value > rule->maximum / unit || option->value * unit < rule->minimum) {
        problem_error(planner->problems, option->location, rule->key,
                      "Invalid %s. Valid values are: powers of two from %s to %s", rule->key,
                      number_size_text(rule->minimum).text, number_size_text(rule->maximum).text);
        return 0;
    }

    const uint64_t size = option->value * unit;
    const uint64_t rounded = number_round_up_to_power_of_two(size);
    if (rounded == size)
        return size;
    if (option->may_round) {
        problem_warning(planner->problems, option->location, rule->key,
                        "%s is rounded up to %s, a power of two", rule->key,
                        number_size_text(rounded).text);
        return rounded;
    }
    problem_error(planner->problems, option->location, rule->key,
                  "%s must be a power of two. Use %s or %s", rule->key,
                  number_size_text(rounded / 2).text, number_size_text(rounded).text);
    return 0;
}

static void count_rings(struct plan *plan)
{
    struct buffer_plan *buffers = &plan->buffers;
    struct cpuset used = {0};
    size_t aux_rings = 0;
    bool known = true;
    bool has_triggers = false;
    const size_t threads = MAX(plan->target.threads, 1);

    array_each (event, &plan->events) {
        if (planned_event_is_per_cpu(plan, event)) {
            cpuset_unite(&used, &event->config.cpus);
            known &= event->config.cpus_known;
        }
        has_triggers |= planned_event_is_trigger(event);
        if (event->role == ROLE_TRACE)
            aux_rings += plan->context.per_cpu ? cpuset_count(&event->config.cpus) : threads;
    }
    if (!known)
        return;
    if (!plan_uses_perf_events(plan)) {
        buffers->data_rings = cpuset_count(&used); /* aux_size is ordinary memory for each thread */
        return;
    }
    buffers->aux_rings = aux_rings;
    buffers->data_rings =
        cpuset_count(&used) + (plan->context.per_cpu ? 0 : MAX(aux_rings, threads));
    if (plan->options->overwrite.on && plan_has_event(plan, ROLE_SAMPLE, SCOPE_BOTH))
        buffers->overwrite_rings = plan->context.per_cpu ? buffers->data_rings : threads;
    if (has_triggers)
        buffers->probe_rings = plan->context.per_cpu ? buffers->data_rings : threads;
}

static uint64_t locked_bytes(const struct buffer_plan *buffers)
{
    return (buffers->data_rings + buffers->overwrite_rings) *
               (buffers->page_size + buffers->data_size) +
           buffers->aux_rings * buffers->aux_size +
           buffers->probe_rings * (buffers->page_size + PROBE_RING_SIZE);
}

/*
 * Halves the largest ring whose size the user did not give, until all rings fit `limit`. No ring is
 * made smaller than `floor`.
 */
static void shrink(const struct buffer_plan *buffers, const struct ring_rule rules[2],
                   uint64_t limit, uint64_t floor)
{
    while (locked_bytes(buffers) > limit) {
        uint64_t *largest = NULL;

        for (const struct ring_rule *rule = rules; rule < rules + 2; rule++) {
            if (!option_is_given(rule->option->location) &&
                (rule->size != &buffers->aux_size || buffers->aux_rings) &&
                *rule->size > MAX(rule->minimum, floor) && (!largest || *rule->size >= *largest))
                largest = rule->size;
        }
        if (!largest)
            return;
        *largest /= 2;
    }
}

static void check_lock_limit(const struct planner *planner)
{
    const struct plan *plan = planner->plan;
    const struct permissions *permissions = &plan->permissions;
    const bool report_aux_size =
        plan->family && !option_is_given(planner->options->data_size.location);
    const struct size_option *option =
        report_aux_size ? &planner->options->aux_size : &planner->options->data_size;

    if (plan->buffers.locked <= permissions->lock_limit || !permissions->events)
        return;
    permissions_deny(
        permissions, planner->problems, option->location,
        report_aux_size ? "aux_size" : "data_size",
        "the buffers need %s of locked memory, and without CAP_IPC_LOCK the limit is %s. "
        "Make the buffers smaller, or raise the limit: ulimit -l %" PRIu64,
        number_size_text(plan->buffers.locked).text, number_size_text(permissions->lock_limit).text,
        plan->buffers.locked / KIB);
}

static void set_watermarks(struct plan *plan)
{
    if (!plan->family || !plan->family->caps.wakeups_per_ring || plan->context.mode != MODE_FULL)
        return;
    array_each (event, &plan->events) {
        if (event->role == ROLE_TRACE)
            event->attr.fields.aux_watermark =
                (uint32_t)(plan->buffers.aux_size / plan->family->caps.wakeups_per_ring);
    }
}

static uint64_t min_aux_size(const struct plan *plan, uint64_t page)
{
    uint64_t size = plan->family ? MAX(plan->family->caps.min_aux_size, 2 * page) : page;

    array_each (event, &plan->events)
        size = MAX(size, event->config.min_aux_size);
    return size;
}

/* The kernel keeps a pointer to each page of a ring, and allocates the pointers in one block. */
static uint64_t max_ring_size(uint64_t page, bool is_aux)
{
    const uint64_t pointers = (page << MAX_PAGE_ORDER) / sizeof(uint64_t);

    /* The block of a data ring also holds a struct, so only half as many pages fit. */
    return MIN(page * (is_aux ? pointers : pointers / 2), RING_SIZE_LIMIT);
}

static void check_contiguous_aux(const struct planner *planner)
{
    const struct record_options *options = planner->options;
    const struct planned_event *trace = plan_trace_event(planner->plan);
    const struct buffer_plan *buffers = &planner->plan->buffers;
    const uint64_t limit = buffers->page_size << MAX_PAGE_ORDER;
    const bool has_aux_size = option_is_given(options->aux_size.location);

    if (trace && trace->config.needs_contiguous_aux && buffers->aux_size > limit)
        problem_error(planner->problems,
                      has_aux_size ? options->aux_size.location : options->snapshot.location,
                      has_aux_size ? "aux_size" : "snapshot",
                      "to overwrite its buffer, %s on this CPU needs physically contiguous memory, "
                      "and the kernel allocates at most %s of that. Use a size of %s or less",
                      trace->config.pmu->name, number_size_text(limit).text,
                      number_size_text(limit).text);
}

static uint64_t preferred_aux_size(const struct plan *plan, uint64_t page)
{
    const uint64_t snapshot = plan->options->snapshot.size;

    if (plan->context.mode == MODE_SNAPSHOT && snapshot)
        return number_round_up_to_power_of_two(MIN(snapshot, max_ring_size(page, true)));
    return plan->family && plan->family->caps.default_aux_size ? plan->family->caps.default_aux_size
                                                               : DEFAULT_AUX_SIZE;
}

void planner_size_buffers(const struct planner *planner)
{
    struct plan *plan = planner->plan;
    struct buffer_plan *buffers = &plan->buffers;
    const uint64_t page =
        plan->host.known[HOST_PAGE_SIZE] ? plan->host.page_size : ASSUMED_PAGE_SIZE;
    const struct ring_rule rules[] = {
        {"aux_size", &planner->options->aux_size, min_aux_size(plan, page),
         max_ring_size(page, true), preferred_aux_size(plan, page), &buffers->aux_size},
        {"data_size", &planner->options->data_size, page, max_ring_size(page, false),
         DEFAULT_DATA_SIZE, &buffers->data_size},
    };

    buffers->page_size = page;
    for (const struct ring_rule *rule = rules; rule < rules + COUNT_OF(rules); rule++) {
        const uint64_t requested = requested_size(planner, rule);

        *rule->size = requested ? requested : MAX(rule->preferred, rule->minimum);
    }
    if (!plan->family)
        buffers->aux_size = 0;
    count_rings(plan);

    /*
     * All of a user's processes share perf_event_mlock_kb, and another recording may be using it.
     * So first try to fit RLIMIT_MEMLOCK alone, if the rings stay reasonably large.
     */
    shrink(buffers, rules, plan->permissions.own_lock_limit, PREFERRED_MIN_SIZE);
    shrink(buffers, rules, plan->permissions.lock_limit, 0);
    buffers->locked = locked_bytes(buffers);
    check_contiguous_aux(planner);
    check_lock_limit(planner);
    set_watermarks(plan);
}
