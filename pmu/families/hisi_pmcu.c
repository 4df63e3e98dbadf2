/*
 * HiSilicon's PMU Control Unit, which samples the core PMUs of a die, a group of events at a time.
 * The events are not in the attr but in a sysfs file that all users share.
 */
#include "pmu/base/number.h"
#include "pmu/base/text.h"
#include "pmu/event/validate.h"
#include "pmu/machine/machine.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/param.h>

enum {
    EVENT_LIMIT = 240,
    NULL_EVENT = 0xc000,
    MIN_COUNTERS = 5, /* in compatible mode, which the driver chooses */
    CPUS_PER_CLUSTER = 8,
    HEADER_LIMIT = 1024,
    DEFAULT_SAMPLES = 128,
    DEFAULT_PERIOD_MS = 3,
    MAX_PERIOD_MS = 85899,
    SAMPLES_PER_BATCH = 255,
};

static void narrow_period(const struct event_config *config, struct term_domain *domain)
{
    (void)config;
    domain->max = MAX_PERIOD_MS;
}

static const struct term_rule terms[] = {
    {.name = "events",
     .meaning = "up to 240 core PMU events to count, by name or by number",
     .takes_list = true,
     .outside_attr = true},
    {.name = "nr_sample", .meaning = "the number of samples to take; 0 means 128"},
    {.name = "sample_period_ms",
     .meaning = "how many milliseconds each group of events is counted in a sample; 0 means 3",
     .narrow = narrow_period},
    {.name = "pmccfiltr", .meaning = "the cycle counter's filter: bits 31:24 of PMCCFILTR_EL0"},
    {0},
};

static bool find_named_event(struct machine *machine, const char *name, uint64_t *number,
                             struct suggestion *suggestion)
{
    pmu_list cores = machine_core_pmus(machine);
    bool found = false;

    array_each (core, &cores) {
        AUTO_FREE char *definition = found ? NULL : pmu_event_terms(*core, name);
        string_list names = pmu_event_names(*core);

        if (definition)
            found = number_parse(startswith(definition, "event=") ?: "", number);
        array_each (known, &names)
            suggestion_offer(suggestion, *known);
        string_list_free(&names);
    }
    free(cores.items);
    return found;
}

static void add_event(struct event_config *config, const char *word,
                      struct source_location location, struct machine *machine,
                      struct problems *problems)
{
    struct suggestion suggestion = {.typed = word};
    uint64_t number;

    if (!number_parse(word, &number) && !find_named_event(machine, word, &number, &suggestion))
        problem_error(problems, location, "events", "the core PMU has no event \"%s\". %s", word,
                      suggestion_advice(&suggestion, "See \"auxcap list cpu\", or give a number"));
    else if (number > UINT16_MAX)
        problem_error(problems, location, "events", "Invalid event %s. Valid values are: 0-0xffff",
                      word);
    else if (number == NULL_EVENT)
        problem_error(problems, location, "events",
                      "event %s is reserved for padding. Leave it out", word);
    else
        *array_push(&config->list) = number;
}

static void read_events(struct event_config *config, const char *text,
                        struct source_location location, struct machine *machine,
                        struct problems *problems)
{
    AUTO_FREE char *copy = xstrdup(text);
    size_t count = 0;

    for (char *rest = copy, *word; (word = strsep(&rest, LIST_SEPARATORS "\n"));) {
        if (*word && ++count <= EVENT_LIMIT)
            add_event(config, word, location, machine, problems);
    }
    if (!count)
        problem_error(
            problems, location, "events",
            "%s has nothing to count. Name some events: events = cpu_cycles, inst_retired",
            config->pmu->name);
    else if (count > EVENT_LIMIT)
        problem_error(problems, location, "events", "there are %zu events, and %s takes at most %d",
                      count, config->pmu->name, EVENT_LIMIT);
}

static void resolve_events(struct event_config *config, struct machine *machine,
                           struct problems *problems)
{
    const struct setting *requested = setting_find(&config->extras, "events");
    AUTO_FREE char *current = requested ? NULL : pmu_read(config->pmu, "user_events");

    if (requested || current)
        read_events(config, current ? current : (requested->value ?: ""),
                    requested ? requested->location : config->location, machine, problems);
    if (!requested && (!current || *current))
        problem_warning(problems, config->location, "events",
                        "no events are named, so %s counts the events that are already in its "
                        "user_events file%s",
                        config->pmu->name, current ? "" : ", and that file could not be checked");
}

static uint64_t subsamples(const struct event_config *config)
{
    return MAX((config->list.count + MIN_COUNTERS - 1) / MIN_COUNTERS, 1);
}

/* The header and a sample must fit the first contiguous block, which is at most half the ring. */
static uint64_t min_aux_size(const struct event_config *config)
{
    AUTO_FREE char *text = pmu_read(config->pmu, "monitored_cpus");
    struct cpuset cpus;

    if (!text || !cpuset_parse(text, &cpus))
        return 0;

    const uint64_t words_per_cpu = config->list.count + subsamples(config) * 2 + CPUS_PER_CLUSTER;
    const uint64_t sample =
        sizeof(uint64_t) * words_per_cpu * round_up(cpuset_count(&cpus), CPUS_PER_CLUSTER);
    return number_round_up_to_power_of_two(2 * (HEADER_LIMIT + sample));
}

static void check(struct event_config *config, const struct trace_context *context,
                  struct problems *problems)
{
    resolve_events(config, context->machine, problems);
    config->min_aux_size = min_aux_size(config);
    validate_warn_of_stray_bits(config, 0, problems);
}

static bool write_events(const struct pmu *pmu, const char *text)
{
    return sysfs_write(pmu->sysfs, text, "%s/user_events", pmu->name);
}

/* Formats the events as the driver prints them in user_events. */
static char *events_text(const word_list *events)
{
    char *text = NULL;

    array_each (event, events)
        text_join(&text, "\n", "0x%04" PRIx64, *event);
    return text;
}

static bool prepare(const struct event_config *config, char **saved, struct problems *problems)
{
    const struct setting *requested = setting_find(&config->extras, "events");

    if (!requested)
        return true;

    AUTO_FREE char *wanted = events_text(&config->list);
    *saved = pmu_read(config->pmu, "user_events");
    if (!*saved || !write_events(config->pmu, wanted))
        return problem_error(problems, requested->location, "events",
                             "cannot set %s/user_events: %s. Only root can write to that file",
                             config->pmu->name, strerror(errno));

    /* The driver silently drops events that it does not accept, so read the list back. */
    AUTO_FREE char *kept = pmu_read(config->pmu, "user_events");
    if (!kept || !streq(kept, wanted))
        return problem_error(problems, requested->location, "events",
                             "%s/user_events did not keep the %zu events that were written to it. "
                             "Name fewer events, and check that no one else is using the PMU",
                             config->pmu->name, config->list.count);
    return true;
}

static void restore(const struct event_config *config, const char *saved, struct problems *problems)
{
    if (!write_events(config->pmu, saved))
        problem_warning(problems, NO_LOCATION, "events",
                        "cannot restore %s/user_events to \"%s\": %s", config->pmu->name, saved,
                        strerror(errno));
}

/* Disabling the event drops the batch in progress, which in a short run is all the data. */
static uint64_t linger_ms(const struct event_config *config, uint64_t elapsed_ms)
{
    const uint64_t samples = event_config_get(config, "nr_sample") ?: DEFAULT_SAMPLES;
    const uint64_t period = event_config_get(config, "sample_period_ms") ?: DEFAULT_PERIOD_MS;
    const uint64_t sample_ms = subsamples(config) * period;
    const uint64_t run_ms = (samples + samples / 8 + 1) * sample_ms; /* with some slack */

    return run_ms <= elapsed_ms ? 0 : MIN(run_ms - elapsed_ms, (SAMPLES_PER_BATCH + 1) * sample_ms);
}

static void write_info(const struct trace_run *run, word_list *words)
{
    *array_push(words) = run->config->pmu->type;
}

const struct family hisi_pmcu_family = {
    .name = "hisi_pmcu",
    .title = "HiSilicon PMU Control Unit",
    .pmu_pattern = "hisi_pmcu_*",
    .auxtrace_type = 7,
    .terms = terms,
    .files = (const char *const[]){"monitored_cpus", "user_events", NULL},
    .caps.target = TRACES_ITS_DEVICE,
    .caps.ends_when_full = true, /* the driver starts only on an empty ring */
    .caps.min_aux_size = 8 * KIB,
    .caps.default_aux_size = 16 * MIB,
    .ops.check = check,
    .ops.prepare = prepare,
    .ops.restore = restore,
    .ops.linger_ms = linger_ms,
    .ops.write_info = write_info,
};
