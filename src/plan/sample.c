/* Resolves a sampled event's name, as a generic event, a PMU, a sysfs event or a libpfm4 event. */
#include "config/event_string.h"
#include "pmu/base/text.h"
#include "pmu/event/generic_events.h"
#include "pmu/event/libpfm.h"
#include "pmu/event/validate.h"
#include "src/plan/sample_attr.h"
#include "src/plan/steps.h"

#include <errno.h>
#include <unistd.h>

struct sample_request {
    const struct planner *planner;
    const struct event_request *event;
    bool is_optional; /* it is no error if the machine lacks the event */
};

static struct planned_event *begin_event(const struct sample_request *sample, const struct pmu *pmu)
{
    struct planned_event *event =
        planner_add_event(sample->planner->plan, ROLE_SAMPLE, pmu, sample->event->location);

    event->group = sample->event->group;
    return event;
}

/* With `with_pmu_name`, the event is named "pmu/terms/" instead of "name:u". */
static void finish_event(const struct sample_request *sample, struct planned_event *event,
                         const setting_list *terms, bool with_pmu_name)
{
    terms_apply(&event->config, terms, sample->planner->problems);
    sample_attr_fill(sample->planner, event, &sample->event->modifiers);
    planner_name_event(event, with_pmu_name ? planned_event_pmu_name(event) : sample->event->name,
                       terms, with_pmu_name);
}

/*
 * Whether a generic event can name its core PMU in the upper half of config. Arm's driver allows
 * that only from Linux 6.6, and sysfs does not show it.
 */
static bool has_extended_types(const struct plan *plan, const pmu_list *cores)
{
    array_each (core, cores) {
        const union event_attr cycles = {
            .fields = {.type = PERF_TYPE_HARDWARE,
                       .config = (uint64_t)(*core)->type << PERF_PMU_TYPE_SHIFT,
                       .exclude_kernel = 1}};

        if (plan->permissions.is_this_machine && perf_event_try(cycles, 0, NO_CPU) == ENOENT)
            return false;
    }
    return true;
}

/* Adds the event once for each of the `chosen` core PMUs. A hybrid CPU has several. */
static void add_on_cores(const struct sample_request *sample, const struct libpfm_event *encoding,
                         const pmu_list *chosen)
{
    const struct plan *plan = sample->planner->plan;
    pmu_list cores = machine_core_pmus(plan->machine);
    const bool is_hybrid = cores.count > 1;
    const bool is_generic =
        encoding->type == PERF_TYPE_HARDWARE || encoding->type == PERF_TYPE_HW_CACHE;
    const bool is_extended = is_hybrid && is_generic && has_extended_types(plan, &cores);

    free(cores.items);
    /* Without an extended type, only the CPU on which the event is opened selects the PMU. */
    if (is_hybrid && is_generic && !is_extended && !plan->context.per_cpu)
        problem_error(sample->planner->problems, sample->event->location, NULL,
                      "this kernel can sample %s per thread on only one kind of core. Leave "
                      "--per-thread out, or use an event that \"auxcap list %s\" shows",
                      sample->event->name, chosen->items[0]->name);
    array_each (core, chosen) {
        struct planned_event *event = begin_event(sample, *core);

        event->config.words[0] = encoding->config;
        event->config.words[1] = encoding->config1;
        event->config.words[2] = encoding->config2;
        if (is_generic)
            event->attr.fields.type = encoding->type;
        if (is_extended)
            event->config.words[0] |= (uint64_t)(*core)->type << PERF_PMU_TYPE_SHIFT;
        finish_event(sample, event, &sample->event->terms, false);
        if (is_hybrid && !event->config.label) {
            AUTO_FREE char *plain = event->name;

            event->name = xasprintf("%s/%s/", (*core)->name, plain);
        }
    }
}

/* Returns false if an optional event needs a core PMU that the machine does not have. */
static bool add_on_all_pmus(const struct sample_request *sample,
                            const struct libpfm_event *encoding)
{
    struct machine *machine = sample->planner->plan->machine;

    if (encoding->type == PERF_TYPE_SOFTWARE) {
        struct planned_event *event = begin_event(sample, NULL);

        event->config.words[0] = encoding->config;
        finish_event(sample, event, &sample->event->terms, false);
        return true;
    }

    pmu_list cores = machine_core_pmus(machine);
    if (cores.count)
        add_on_cores(sample, encoding, &cores);
    else if (!sample->is_optional)
        problem_error(sample->planner->problems, sample->event->location, NULL,
                      "%s needs hardware counters, and %s has no core PMU, as is usual in a "
                      "virtual machine. Sample cpu-clock instead",
                      sample->event->name, machine_name(machine));
    free(cores.items);
    return cores.count || !sample->is_optional;
}

/* Adds perf's "cpu_core/cycles/", where the first term is a generic event that sysfs lacks. */
static bool try_generic_term(const struct sample_request *sample, const pmu_list *pmus)
{
    struct event_request inner = *sample->event;
    struct generic_event generic;

    if (!pmus->count || !pmus->items[0]->core || !inner.terms.count || inner.terms.items->value)
        return false;
    inner.name = inner.terms.items->name;
    inner.terms.items++;
    inner.terms.count--;

    AUTO_FREE char *in_sysfs = pmu_event_terms(pmus->items[0], inner.name);
    if (in_sysfs || !generic_event_find(inner.name, &generic) || generic.type == PERF_TYPE_SOFTWARE)
        return false;
    add_on_cores(&(struct sample_request){sample->planner, &inner, false},
                 &(struct libpfm_event){.type = generic.type, .config = generic.config}, pmus);
    return true;
}

static bool try_pmu(const struct sample_request *sample)
{
    const struct event_request *request = sample->event;
    pmu_list pmus = {0};

    if (request->form == EVENT_BY_PMU)
        pmus = machine_find(sample->planner->plan->machine, request->name);
    if (try_generic_term(sample, &pmus)) {
        free(pmus.items);
        return true;
    }
    array_each (pmu, &pmus) {
        if ((*pmu)->aux) {
            problem_error(sample->planner->problems, request->location, NULL,
                          "\"%s\" matches the trace PMU %s. To trace, write the PMU's full name",
                          request->name, (*pmu)->name);
            break;
        }
        finish_event(sample, begin_event(sample, *pmu), &request->terms, true);
        if ((*pmu)->cpus_source == PMU_HAS_CPUMASK)
            break; /* the other PMUs would repeat the same error */
    }
    free(pmus.items);
    return pmus.count;
}

/* Looks for the name in each PMU's events/ directory. Every core PMU that has the event is used. */
static bool try_sysfs_event(const struct sample_request *sample)
{
    pmu_list pmus = machine_pmus(sample->planner->plan->machine);
    setting_list terms = {0};
    bool found = false;

    setting_add(&terms, sample->event->name, NULL, sample->event->location);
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

/* Vendor event names look like INST_RETIRED.ANY, which tells them from a typing error. */
static bool looks_like_cpu_event(const struct event_request *request)
{
    return request->form == EVENT_BY_NAME && strpbrk(request->name, "_.:");
}

static void refuse_tracepoint(const struct sample_request *sample)
{
    problem_error(sample->planner->problems, sample->event->location, NULL,
                  "%s is a tracepoint, and auxcap does not record tracepoints. Use perf record for "
                  "it. For context switches, --switch-events is enough",
                  sample->event->name);
}

/* Only root can usually read tracefs, so the best-known subsystems are recognized by name. */
static bool try_tracepoint(const struct sample_request *sample)
{
    static const char *const subsystems[] = {
        "block", "exceptions", "ext4",         "filemap", "irq",    "irq_vectors", "kmem",
        "kvm",   "lock",       "module",       "napi",    "net",    "power",       "probe",
        "rcu",   "sched",      "raw_syscalls", "signal",  "skb",    "sock",        "syscalls",
        "task",  "tcp",        "timer",        "tlb",     "vmscan", "workqueue",   "writeback"};
    const char *name = sample->event->name;
    AUTO_FREE char *subsystem = xstrndup(name, strcspn(name, ":"));
    AUTO_FREE char *path = xasprintf("/sys/kernel/tracing/events/%s/enable", subsystem);
    bool is_known = startswith(name, "probe_") || startswith(name, "sdt_") ||
                    (sample->planner->plan->permissions.is_this_machine && access(path, F_OK) == 0);

    for (size_t i = 0; i < COUNT_OF(subsystems); i++)
        is_known |= streq(subsystem, subsystems[i]);
    if (!is_known || !strchr(name, ':'))
        return false;
    refuse_tracepoint(sample);
    return true;
}

/* An encoding is valid only for the PMU whose type libpfm4 returns. */
static void add_on_libpfm_core(const struct sample_request *sample,
                               const struct libpfm_event *encoding, const struct pmu *core,
                               bool is_hybrid)
{
    AUTO_FREE char *cpus = cpuset_text(&core->cpus);

    add_on_cores(sample, encoding, &(pmu_list){&core, 1});
    if (is_hybrid && !strstr(sample->event->name, "::"))
        problem_warning(sample->planner->problems, sample->event->location, NULL,
                        "libpfm4 encodes %s for %s, so it is sampled only on CPUs %s. For another "
                        "kind of core, add the event again as PMU::EVENT, with libpfm4's PMU name",
                        sample->event->name, core->name, cpus);
}

static bool add_libpfm_event(const struct sample_request *given,
                             const struct libpfm_event *encoding)
{
    struct event_request request = *given->event;
    const struct sample_request sample = {given->planner, &request, given->is_optional};
    pmu_list cores = machine_core_pmus(sample.planner->plan->machine);
    const struct pmu *own = NULL;

    array_each (core, &cores)
        own = (*core)->type == encoding->type ? *core : own;
    free(cores.items);
    if (encoding->exclude_user != encoding->exclude_kernel)
        request.modifiers.scope |= encoding->exclude_user ? SCOPE_KERNEL : SCOPE_USER;

    if (own)
        add_on_libpfm_core(&sample, encoding, own, cores.count > 1);
    else if (encoding->type == PERF_TYPE_TRACEPOINT)
        refuse_tracepoint(&sample);
    else if (encoding->type <= PERF_TYPE_RAW)
        return add_on_all_pmus(&sample, encoding);
    else
        problem_error(sample.planner->problems, request.location, NULL,
                      "%s is an uncore event, which cannot sample a command. Count it with "
                      "\"perf stat -a\"",
                      request.name);
    return true;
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
        return add_libpfm_event(sample, &encoding);
    if (result == LIBPFM_BAD_ATTRIBUTES)
        problem_error(planner->problems, request->location, NULL,
                      "libpfm4 cannot encode \"%s\": %s. Check the unit masks and modifiers after "
                      "the event's name",
                      request->name, reason);
    else if (result == LIBPFM_ABSENT && looks_like_cpu_event(request) && !sample->is_optional)
        problem_error(planner->problems, request->location, NULL,
                      "\"%s\" may be a CPU event, and looking it up needs libpfm4. %s",
                      request->name, reason);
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
        problem_warning(
            sample->planner->problems, request->location, NULL,
            "\"%s\" could not be checked: libpfm4 can look up a CPU's event names only on "
            "that CPU",
            request->name);
    else
        problem_error(sample->planner->problems, request->location, NULL, "%s has no %s \"%s\". %s",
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
    if (!generic_event_find(name, &generic) && !family_is_trace_name(name))
        return false;
    event_string_refuse_modifiers(colon + 1, request, sample->planner->problems);
    return true;
}

/* Returns false if the machine has no such event. Any other problem is reported. */
static bool try_event(const struct sample_request *sample)
{
    struct generic_event generic;

    if (generic_event_find(sample->event->name, &generic))
        return add_on_all_pmus(
            sample, &(struct libpfm_event){.type = generic.type, .config = generic.config});
    return has_bad_modifiers(sample) || try_pmu(sample) || try_sysfs_event(sample) ||
           try_tracepoint(sample) || try_libpfm(sample);
}

void planner_add_sample(const struct planner *planner, const struct event_request *request)
{
    const struct sample_request sample = {planner, request, false};

    if (!try_event(&sample))
        report_unknown(&sample);
}

/* A fallback that the machine lacks is skipped, which would hide a typing error. */
static void warn_if_misspelt(const struct sample_request *sample)
{
    struct suggestion suggestion = {.typed = sample->event->name};

    offer_names(sample, &suggestion);
    if (suggestion.best[0] && !text_same_name(suggestion.best, sample->event->name))
        problem_warning(sample->planner->problems, sample->event->location, NULL,
                        "there is no event \"%s\", so this fallback is skipped. %s",
                        sample->event->name, suggestion_advice(&suggestion, ""));
}

void planner_add_fallback(const struct planner *planner)
{
    const event_request_list *fallbacks = &planner->request->fallbacks;
    const struct event_request *last = &fallbacks->items[fallbacks->count - 1];

    planner->plan->context.timed = true;
    for (const struct event_request *request = fallbacks->items; request < last; request++) {
        const struct sample_request sample = {planner, request, true};

        if (try_event(&sample))
            return;
        warn_if_misspelt(&sample);
    }
    planner_add_sample(planner, last);
}
