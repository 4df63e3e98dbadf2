/* Finds out what a sampled event's name means on this machine, and plans it. */
#include "src/plan/planner.h"

#include "pmu/base/text.h"
#include "pmu/event/generic_events.h"
#include "pmu/event/libpfm.h"
#include "pmu/event/validate.h"

#include <inttypes.h>

enum { DEFAULT_FREQUENCY = 4000 };

struct sample_request {
    const struct planner *planner;
    const struct event_request *event;
};

static void set_frequency(const struct planner *planner, struct perf_event_attr *attr,
                          struct number_option asked)
{
    const struct host *host = &planner->plan->host;
    const uint64_t limit = host->known[HOST_MAX_SAMPLE_RATE] ? host->max_sample_rate : UINT64_MAX;

    attr->freq = 1;
    attr->sample_freq = asked.value ? asked.value : DEFAULT_FREQUENCY;
    if (asked.value > limit)
        problem_error(planner->problems, asked.place, "freq",
                      "a frequency of %" PRIu64 " is above kernel.perf_event_max_sample_rate. "
                      "Valid values are: 1-%" PRIu64,
                      asked.value, limit);
    else if (attr->sample_freq > limit)
        attr->sample_freq = limit;
}

/* The event's own terms come before the options, which apply to all events. */
static void set_rate(const struct planner *planner, struct planned_event *event)
{
    const struct event_config *config = &event->config;
    struct perf_event_attr *attr = &event->attr.fields;

    if (config->period && config->frequency)
        problem_error(planner->problems, config->rate_place, "freq",
                      "period and freq exclude each other. Keep one of them");
    if (config->period)
        attr->sample_period = config->period;
    else if (config->frequency)
        set_frequency(planner, attr, (struct number_option){config->frequency, config->rate_place});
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
        problem_error(problems, event->config.place, NULL,
                      "%s counts for a whole socket or device, so it cannot sample a command. "
                      "Count it with \"perf stat -a\"",
                      pmu->name);
    if (pmu_read_number(pmu, "caps/max_precise", &max_precise) &&
        event->attr.fields.precise_ip > max_precise)
        problem_error(problems, event->config.place, NULL,
                      "%s takes at most %" PRIu64 " p modifiers (caps/max_precise)", pmu->name,
                      max_precise);
}

static struct planned_event *begin_event(const struct sample_request *sample, const struct pmu *pmu)
{
    return plan_add_event(sample->planner->plan, ROLE_SAMPLE, pmu, sample->event->place);
}

/* With `in_pmu` the event is named as "pmu/terms/", with its own name among the terms if it has
 * one. */
static void finish_event(const struct sample_request *sample, struct planned_event *event,
                         const setting_list *terms, bool in_pmu)
{
    const struct planner *planner = sample->planner;

    apply_settings(&event->config, terms, planner->problems);
    plan_modifiers(planner, event, &sample->event->modifiers);
    set_rate(planner, event);
    /* With a fixed period, this field would make software events sample every occurrence. */
    if (event->attr.fields.freq)
        event->attr.fields.sample_type |= PERF_SAMPLE_PERIOD;
    if (planner->options->call_graph.on)
        event->attr.fields.sample_type |= PERF_SAMPLE_CALLCHAIN;
    if (event->config.pmu)
        check_pmu(event, planner->problems);
    plan_name(event, in_pmu ? planned_pmu_name(event) : sample->event->name, terms, in_pmu);
}

static void qualify_name(struct planned_event *event)
{
    AUTO_FREE char *plain = event->name;

    event->name = xasprintf("%s/%s/", planned_pmu_name(event), plain);
}

/* Plans an event that each kind of core counts for itself. */
static void add_on_cores(const struct sample_request *sample, const struct libpfm_event *encoding)
{
    pmu_list cores = machine_core_pmus(sample->planner->plan->machine);

    if (!cores.count)
        problem_error(
            sample->planner->problems, sample->event->place, NULL,
            "%s needs hardware counters, and %s has no core PMU, as is usual in a virtual "
            "machine. Sample cpu-clock instead",
            sample->event->name, machine_name(sample->planner->plan->machine));
    array_each (core, &cores) {
        struct planned_event *event = begin_event(sample, *core);

        event->config.words[0] = encoding->config;
        event->config.words[1] = encoding->config1;
        event->config.words[2] = encoding->config2;
        if (encoding->type != PERF_TYPE_RAW) {
            event->attr.fields.type = encoding->type;
            if (cores.count > 1)
                event->config.words[0] |= (uint64_t)(*core)->type << PERF_PMU_TYPE_SHIFT;
        }
        finish_event(sample, event, &sample->event->terms, false);
        if (cores.count > 1)
            qualify_name(event);
    }
    free(cores.items);
}

static void add_encoded(const struct sample_request *sample, const struct libpfm_event *encoding)
{
    if (encoding->type == PERF_TYPE_SOFTWARE) {
        struct planned_event *event = begin_event(sample, NULL);

        event->config.words[0] = encoding->config;
        finish_event(sample, event, &sample->event->terms, false);
    } else if (encoding->type == PERF_TYPE_HARDWARE || encoding->type == PERF_TYPE_HW_CACHE ||
               encoding->type == PERF_TYPE_RAW) {
        add_on_cores(sample, encoding);
    } else {
        problem_error(sample->planner->problems, sample->event->place, NULL,
                      "%s is a tracepoint or an uncore event, and auxcap samples only CPU and "
                      "software events. Record it with perf",
                      sample->event->name);
    }
}

static bool try_generic(const struct sample_request *sample)
{
    struct generic_event generic;

    if (!generic_event_find(sample->event->name, &generic))
        return false;
    add_encoded(sample, &(struct libpfm_event){.type = generic.type, .config = generic.config});
    return true;
}

static bool try_pmu(const struct sample_request *sample)
{
    const struct event_request *request = sample->event;
    pmu_list pmus = {0};

    if (request->form == EVENT_BY_PMU)
        pmus = machine_find(sample->planner->plan->machine, request->name);
    array_each (pmu, &pmus) {
        if ((*pmu)->aux) {
            problem_error(sample->planner->problems, request->place, NULL,
                          "\"%s\" stands for the trace PMU %s. Ask for that by its name",
                          request->name, (*pmu)->name);
            break;
        }
        finish_event(sample, begin_event(sample, *pmu), &request->terms, true);
        if ((*pmu)->cpus_source == PMU_HAS_CPUMASK)
            break; /* refused already, and so would be its siblings */
    }
    free(pmus.items);
    return pmus.count;
}

/* An event file of any PMU; where several kinds of core have it, of each. */
static bool try_sysfs_event(const struct sample_request *sample)
{
    pmu_list pmus = machine_pmus(sample->planner->plan->machine);
    setting_list terms = {0};
    bool found = false;

    setting_add(&terms, sample->event->name, NULL, sample->event->place);
    setting_override(&terms, &sample->event->terms);
    array_each (pmu, &pmus) {
        if ((found && !(*pmu)->core) || (*pmu)->aux)
            continue;

        AUTO_FREE char *definition = pmu_event_terms(*pmu, sample->event->name);
        if (definition)
            finish_event(sample, begin_event(sample, *pmu), &terms, true);
        found |= definition != NULL;
    }
    setting_list_free(&terms);
    free(pmus.items);
    return found;
}

/* CPU vendors write their events as INST_RETIRED.ANY, which sets them apart from a typing error. */
static bool looks_like_cpu_event(const struct event_request *request)
{
    return request->form == EVENT_BY_NAME && strpbrk(request->name, "_.:");
}

static bool try_libpfm(const struct sample_request *sample)
{
    const struct planner *planner = sample->planner;
    const struct event_request *request = sample->event;
    struct libpfm_event encoding;
    const char *reason;

    if (!sysfs_is_live(machine_sysfs(planner->plan->machine)))
        return false;

    const enum libpfm_result result = libpfm_encode(request->name, &encoding, &reason);
    if (result == LIBPFM_FOUND)
        add_encoded(sample, &encoding);
    else if (result == LIBPFM_BAD_ATTRIBUTES)
        problem_error(planner->problems, request->place, NULL,
                      "libpfm4 cannot encode \"%s\": %s. Check what follows the event's name",
                      request->name, reason);
    else if (result == LIBPFM_ABSENT && looks_like_cpu_event(request))
        problem_error(planner->problems, request->place, NULL,
                      "looking up \"%s\" needs libpfm4. Install it", request->name);
    else
        return false;
    return true;
}

static void offer_names(const struct sample_request *sample, struct suggestion *suggestion)
{
    struct machine *machine = sample->planner->plan->machine;
    pmu_list cores = machine_core_pmus(machine);

    if (!sample->event->from_flag && sample->event->form == EVENT_BY_PMU)
        suggestion_offer(suggestion, "record");
    for (const struct family *const *family = families; *family; family++)
        suggestion_offer(suggestion, (*family)->name);
    machine_offer_names(machine, suggestion);

    string_list generic = generic_event_names(true);
    array_each (name, &generic)
        suggestion_offer(suggestion, *name);
    string_list_free(&generic);
    array_each (core, &cores) {
        string_list names = pmu_event_names(*core);

        array_each (name, &names)
            suggestion_offer(suggestion, *name);
        string_list_free(&names);
    }
    free(cores.items);
}

static void report_unknown(const struct sample_request *sample)
{
    const struct event_request *request = sample->event;
    const struct machine *machine = sample->planner->plan->machine;
    struct suggestion suggestion = {.typed = request->name};

    offer_names(sample, &suggestion);
    if (!suggestion.best[0] && !sysfs_is_live(machine_sysfs(machine)) &&
        looks_like_cpu_event(request))
        problem_warning(sample->planner->problems, request->place, NULL,
                        "\"%s\" went unchecked: libpfm4 can look up a CPU's event names only on "
                        "that CPU",
                        request->name);
    else
        problem_error(sample->planner->problems, request->place, NULL, "%s has no %s \"%s\". %s",
                      machine_name(machine),
                      request->form == EVENT_BY_PMU ? "PMU or event" : "event", request->name,
                      suggestion_advice(&suggestion, "See \"auxcap list\""));
}

/* In "cycles:x" the name is known, so what follows the colon was meant as modifiers. */
static bool has_bad_modifiers(const struct sample_request *sample)
{
    const struct event_request *request = sample->event;
    const char *colon = strchr(request->name, ':');
    struct generic_event generic;

    if (!colon)
        return false;

    AUTO_FREE char *name = xstrndup(request->name, (size_t)(colon - request->name));
    if (!generic_event_find(name, &generic) && !is_trace_name(name))
        return false;
    problem_error(sample->planner->problems, request->place, NULL,
                  "\"%s\" has unknown modifiers. " MODIFIER_HELP, request->spelling);
    return true;
}

void plan_sample(const struct planner *planner, const struct event_request *request)
{
    const struct sample_request sample = {planner, request};

    if (!try_generic(&sample) && !has_bad_modifiers(&sample) && !try_pmu(&sample) &&
        !try_sysfs_event(&sample) && !try_libpfm(&sample))
        report_unknown(&sample);
}
