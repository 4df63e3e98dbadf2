/* Sizes the rings so that the kernel will map them. */
#include "src/plan/planner.h"

#include "pmu/base/number.h"

#include <inttypes.h>
#include <sys/param.h>

#define COMFORTABLE_SIZE (512 * KIB)
#define RING_SIZE_LIMIT (4 * GIB)
#define ASSUMED_PAGE_SIZE (4 * KIB)

struct ring_rule {
    const char *key;
    const struct size_option *option;
    uint64_t minimum;
    uint64_t preferred;
    uint64_t *size;
};

/* The size that the user asked for, or 0 if there is none or it cannot be used. */
static uint64_t asked_size(const struct planner *planner, const struct ring_rule *rule)
{
    const struct size_option *option = rule->option;
    const uint64_t unit = option->in_pages ? planner->plan->buffers.page_size : 1;

    if (!is_given(option->place))
        return 0;
    if (option->value > RING_SIZE_LIMIT / unit || option->value * unit < rule->minimum) {
        problem_error(planner->problems, option->place, rule->key,
                      "Invalid %s. Valid values are: powers of two from %s to %s", rule->key,
                      size_text(rule->minimum).text, size_text(RING_SIZE_LIMIT).text);
        return 0;
    }

    const uint64_t size = option->value * unit;
    const uint64_t rounded = round_up_to_power_of_two(size);
    if (rounded == size)
        return size;
    if (option->may_round) {
        problem_warning(planner->problems, option->place, rule->key,
                        "%s is rounded up to %s, a power of two", rule->key,
                        size_text(rounded).text);
        return rounded;
    }
    problem_error(planner->problems, option->place, rule->key,
                  "%s must be a power of two. Use %s or %s", rule->key, size_text(rounded / 2).text,
                  size_text(rounded).text);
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
        cpuset_unite(&used, &event->config.cpus);
        known &= event->config.cpus_known;
        has_triggers |= is_trigger(event);
        if (event->role == ROLE_TRACE)
            aux_rings += plan->context.per_cpu ? cpuset_count(&event->config.cpus) : threads;
    }
    if (plan->context.per_cpu && !known)
        return;
    buffers->aux_rings = aux_rings;
    buffers->data_rings = plan->context.per_cpu ? cpuset_count(&used) : MAX(aux_rings, threads);
    if (has_triggers)
        buffers->probe_rings = plan->context.per_cpu ? buffers->data_rings : threads;
}

static uint64_t locked_bytes(const struct buffer_plan *buffers)
{
    return buffers->data_rings * (buffers->page_size + buffers->data_size) +
           buffers->aux_rings * buffers->aux_size +
           buffers->probe_rings * (buffers->page_size + PROBE_RING_SIZE);
}

/* Halves the largest ring that was left to its default, but none below `floor`, until all fit. */
static void shrink(const struct buffer_plan *buffers, const struct ring_rule rules[2],
                   uint64_t limit, uint64_t floor)
{
    while (locked_bytes(buffers) > limit) {
        uint64_t *largest = NULL;

        for (const struct ring_rule *rule = rules; rule < rules + 2; rule++) {
            if (!is_given(rule->option->place) && *rule->size > MAX(rule->minimum, floor) &&
                (!largest || *rule->size >= *largest))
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
    const struct access *access = &plan->access;
    const bool blames_aux = plan->family && !is_given(planner->options->data_size.place);
    const struct size_option *option =
        blames_aux ? &planner->options->aux_size : &planner->options->data_size;

    if (plan->buffers.locked <= access->lock_limit || !access->events)
        return;
    access_refuse(access, planner->problems, option->place, blames_aux ? "aux_size" : "data_size",
                  "the buffers need %s of locked memory, and without CAP_IPC_LOCK the limit is %s. "
                  "Make them smaller, or raise it: ulimit -l %" PRIu64,
                  size_text(plan->buffers.locked).text, size_text(access->lock_limit).text,
                  plan->buffers.locked / KIB);
}

static void set_watermarks(struct plan *plan)
{
    if (!plan->family || !plan->family->wakeups_per_ring || plan->context.mode != MODE_FULL)
        return;
    array_each (event, &plan->events) {
        if (event->role == ROLE_TRACE)
            event->attr.fields.aux_watermark =
                (uint32_t)(plan->buffers.aux_size / plan->family->wakeups_per_ring);
    }
}

static uint64_t min_aux_size(const struct plan *plan, uint64_t page)
{
    uint64_t size = plan->family ? MAX(plan->family->min_aux_size, 2 * page) : page;

    array_each (event, &plan->events)
        size = MAX(size, event->config.min_aux_size);
    return size;
}

static uint64_t preferred_aux_size(const struct plan *plan)
{
    const uint64_t snapshot = plan->options->snapshot.size;

    if (plan->context.mode == MODE_SNAPSHOT && snapshot)
        return round_up_to_power_of_two(MIN(snapshot, RING_SIZE_LIMIT));
    return plan->family && plan->family->default_aux_size ? plan->family->default_aux_size
                                                          : DEFAULT_AUX_SIZE;
}

void plan_buffers(const struct planner *planner)
{
    struct plan *plan = planner->plan;
    struct buffer_plan *buffers = &plan->buffers;
    const uint64_t page =
        plan->host.known[HOST_PAGE_SIZE] ? plan->host.page_size : ASSUMED_PAGE_SIZE;
    const struct ring_rule rules[] = {
        {"aux_size", &planner->options->aux_size, min_aux_size(plan, page),
         preferred_aux_size(plan), &buffers->aux_size},
        {"data_size", &planner->options->data_size, page, DEFAULT_DATA_SIZE, &buffers->data_size},
    };

    buffers->page_size = page;
    for (const struct ring_rule *rule = rules; rule < rules + COUNT_OF(rules); rule++) {
        const uint64_t asked = asked_size(planner, rule);

        *rule->size = asked ? asked : MAX(rule->preferred, rule->minimum);
    }
    if (!plan->family)
        buffers->aux_size = 0;
    count_rings(plan);

    /* Another recording may be using the shared allowance, so do without it while that is cheap. */
    shrink(buffers, rules, plan->access.own_lock_limit, COMFORTABLE_SIZE);
    shrink(buffers, rules, plan->access.lock_limit, 0);
    buffers->locked = locked_bytes(buffers);
    check_lock_limit(planner);
    set_watermarks(plan);
}
