/* Fills in how often an event is sampled, how precisely, and what each sample holds. */
#include "src/plan/sample_attr.h"

#include <inttypes.h>
#include <sys/param.h>

enum {
    DEFAULT_FREQUENCY = 4000,
    USUAL_MAX_SAMPLE_RATE = 100000,
    MAX_PRECISE = 3,
};

static void set_frequency(const struct planner *planner, struct perf_event_attr *attr,
                          struct number_option requested)
{
    const struct host *host = &planner->plan->host;
    const uint64_t limit = host->known[HOST_MAX_SAMPLE_RATE] ? host->max_sample_rate : UINT64_MAX;

    if (requested.value == FREQUENCY_MAX)
        requested.value = host->known[HOST_MAX_SAMPLE_RATE] ? limit : USUAL_MAX_SAMPLE_RATE;
    attr->freq = 1;
    attr->sample_freq = requested.value ? requested.value : DEFAULT_FREQUENCY;
    if (requested.value > limit)
        problem_error(planner->problems, requested.location, "freq",
                      "a frequency of %" PRIu64 " is above kernel.perf_event_max_sample_rate. "
                      "Valid values are: 1-%" PRIu64,
                      requested.value, limit);
    else if (attr->sample_freq > limit)
        attr->sample_freq = limit;
}

/* The event's period and freq terms override -c and -F. */
static void set_rate(const struct planner *planner, struct planned_event *event)
{
    const struct event_config *config = &event->config;
    struct perf_event_attr *attr = &event->attr.fields;

    if (config->period && config->frequency)
        problem_error(planner->problems, config->rate_location, "freq",
                      "period and freq exclude each other. Keep one of them");
    if (config->period)
        attr->sample_period = config->period;
    else if (config->frequency)
        set_frequency(planner, attr,
                      (struct number_option){config->frequency, config->rate_location});
    else if (planner->options->period.value)
        attr->sample_period = planner->options->period.value;
    else
        set_frequency(planner, attr, planner->options->frequency);
}

static void check_pmu(const struct planned_event *event, struct problems *problems)
{
    const struct pmu *pmu = event->config.pmu;
    uint64_t max_precise;

    if (pmu->cpus_source == PMU_HAS_CPUMASK)
        problem_error(problems, event->config.location, NULL,
                      "%s counts for a whole socket or device, so it cannot sample a command. "
                      "Count it with \"perf stat -a\"",
                      pmu->name);
    if (pmu_read_number(pmu, "caps/max_precise", &max_precise) &&
        event->attr.fields.precise_ip > max_precise)
        problem_error(problems, event->config.location, NULL,
                      "%s takes at most %" PRIu64 " p modifiers (caps/max_precise)", pmu->name,
                      max_precise);
}

/* The modifier P. sysfs gives a limit for the PMU, but only the kernel knows it for one event. */
static void set_most_precise(const struct plan *plan, struct planned_event *event)
{
    const struct pmu *pmu = event->config.pmu;
    const int cpu = cpuset_next(&event->config.cpus, 0);
    union event_attr attr = event->attr;
    uint64_t precise = pmu ? 0 : MAX_PRECISE;

    for (unsigned word = 0; word < CONFIG_WORDS; word++)
        attr.words[attr_config_index(word)] = event->config.words[word];
    if (plan->permissions.is_this_machine) {
        for (precise = MAX_PRECISE; precise; precise--) {
            attr.fields.precise_ip = precise & MAX_PRECISE;
            if (perf_event_try(attr, event->cpu_wide ? -1 : 0, cpu) == 0)
                break;
        }
    } else if (pmu) {
        pmu_read_number(pmu, "caps/max_precise", &precise);
    }
    event->attr.fields.precise_ip = MIN(precise, MAX_PRECISE) & MAX_PRECISE;
}

static void add_lbr_call_stack(const struct planner *planner, struct planned_event *event,
                               struct source_location location)
{
    const struct pmu *pmu = event->config.pmu;
    struct perf_event_attr *attr = &event->attr.fields;
    uint64_t depth;

    if (attr->exclude_user) {
        problem_warning(planner->problems, location, "call_graph",
                        "LBR call stacks cover only user space, so the kernel's call chains come "
                        "from frame pointers");
    } else if (!pmu || !pmu_read_number(pmu, "caps/branches", &depth) || !depth) {
        problem_error(planner->problems, location, "call_graph",
                      "lbr needs an event of a CPU with last branch records, and the PMU %s has "
                      "none (caps/branches). Use fp",
                      planned_event_pmu_name(event));
    } else {
        attr->sample_type |= PERF_SAMPLE_BRANCH_STACK;
        attr->branch_sample_type = PERF_SAMPLE_BRANCH_USER | PERF_SAMPLE_BRANCH_CALL_STACK |
                                   PERF_SAMPLE_BRANCH_NO_CYCLES | PERF_SAMPLE_BRANCH_NO_FLAGS |
                                   PERF_SAMPLE_BRANCH_HW_INDEX;
    }
}

/* The event's call-graph term overrides -g and --call-graph. */
static void add_call_graph(const struct planner *planner, struct planned_event *event)
{
    const struct call_graph *own = &event->config.call_graph;
    const struct call_graph *call_graph =
        option_is_given(own->location) ? own : &planner->options->call_graph;
    struct perf_event_attr *attr = &event->attr.fields;

    if (call_graph->mode == CALL_GRAPH_NONE)
        return;
    attr->sample_type |= PERF_SAMPLE_CALLCHAIN;
    attr->sample_max_stack = call_graph->max_stack;
    /* Newer kernels require the right to trace the kernel unless this bit is set too. */
    attr->exclude_callchain_kernel = attr->exclude_kernel;
    if (call_graph->mode == CALL_GRAPH_LBR)
        add_lbr_call_stack(planner, event, call_graph->location);
}

static void add_data_fields(const struct planner *planner, struct perf_event_attr *attr)
{
    const struct record_options *options = planner->options;

    if (options->sample_address.on)
        attr->sample_type |= PERF_SAMPLE_ADDR | PERF_SAMPLE_DATA_SRC;
    if (options->sample_weight.on)
        attr->sample_type |= PERF_SAMPLE_WEIGHT;
    if (options->sample_physical_address.on) {
        attr->sample_type |= PERF_SAMPLE_PHYS_ADDR;
        planner_require_perfmon(planner, options->sample_physical_address.location, "phys_data",
                                "recording physical addresses");
    }
}

void sample_attr_fill(const struct planner *planner, struct planned_event *event,
                      const struct modifiers *modifiers)
{
    struct perf_event_attr *attr = &event->attr.fields;

    planner_apply_modifiers(planner, event, modifiers);
    set_rate(planner, event);
    /* With a fixed period, PERF_SAMPLE_PERIOD makes a software event sample every occurrence. */
    if (attr->freq)
        attr->sample_type |= PERF_SAMPLE_PERIOD;
    attr->write_backward = planner->options->overwrite.on;
    if (attr->write_backward && !plan_uses_perf_events(planner->plan))
        problem_error(planner->problems, planner->options->overwrite.location, "overwrite",
                      "soft_pt must read each sample at once to find its address, so samples "
                      "cannot be overwritten. Use -S, which keeps all samples");
    add_call_graph(planner, event);
    add_data_fields(planner, attr);
    if (event->config.pmu)
        check_pmu(event, planner->problems);
    if (modifiers->most_precise)
        set_most_precise(planner->plan, event);
}
