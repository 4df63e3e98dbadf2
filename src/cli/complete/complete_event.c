/* Completes an event string from the validator's own tables, so only valid values are offered. */
#include "src/cli/complete/complete.h"

#include "pmu/base/perf_abi.h"
#include "pmu/base/text.h"
#include "pmu/event/generic_events.h"
#include "pmu/event/libpfm.h"
#include "pmu/family.h"
#include "src/cli/list/common.h"

#include <inttypes.h>

enum { LISTED_VALUE_LIMIT = 16 };

static const char *typed(const struct completion *completion)
{
    return completion->word + completion->stem;
}

/* Extends the stem past the last of these characters. Returns false if none follows the stem. */
static bool extend_stem_past(struct completion *completion, const char *characters)
{
    const size_t before = completion->stem;

    for (size_t i = before; completion->word[i]; i++) {
        if (strchr(characters, completion->word[i]))
            completion->stem = i + 1;
    }
    return completion->stem != before;
}

static void offer_modifiers(struct completion *completion, const struct family *family)
{
    if (family && family->caps.target == TRACES_ITS_DEVICE)
        return;
    completion_add(completion, "u", "", "user space");
    if (family && family->caps.user_space_only)
        return;
    completion_add(completion, "k", "", "the kernel");
    completion_add(completion, "uk", "", "both");
    if (!family) {
        completion_add(completion, "p", "", "precise addresses");
        completion_add(completion, "P", "", "the most precise addresses that the CPU allows");
        completion_add(completion, "up", "", "user space, with precise addresses");
    }
}

static void offer_from_libpfm(void *completion, const char *name, const char *description)
{
    completion_add(completion, name, "", description);
}

static void offer_event_files(struct completion *completion, const struct pmu *pmu)
{
    string_list names = pmu_event_names(pmu);

    array_each (name, &names)
        completion_add(completion, *name, "", pmu->family ? "a stored configuration" : "an event");
    string_list_free(&names);
}

static void offer_sources(struct completion *completion, struct machine *machine)
{
    for (const struct family *const *family = families; *family; family++) {
        pmu_list pmus = machine_find_trace(machine, (*family)->name);

        if (pmus.count)
            completion_add(completion, (*family)->name, "/", (*family)->title);
        for (size_t i = 0; pmus.count > 1 && i < pmus.count; i++)
            completion_add(completion, pmus.items[i]->name, "/", (*family)->title);
        free(pmus.items);
    }
}

static void offer_names(struct completion *completion, struct machine *machine)
{
    pmu_list cores = machine_core_pmus(machine);
    string_list generic = generic_event_names(cores.count);

    offer_sources(completion, machine);
    array_each (name, &generic)
        completion_add(completion, *name, "", "a sampled event");
    array_each (core, &cores) {
        completion_add(completion, (*core)->name, "/", "a core PMU");
        offer_event_files(completion, *core);
    }
    /* libpfm4 has thousands of events, so they are listed only after a first letter. */
    if (*typed(completion) && sysfs_is_live(machine_sysfs(machine)))
        libpfm_list(typed(completion), offer_from_libpfm, completion);
    string_list_free(&generic);
    free(cores.items);
}

/* A value must be valid for all of a family's PMUs, unless the terms select a PMU. */
static bool is_valid_for_all(const pmu_list *pmus, const char *term, uint64_t value)
{
    bool valid = true;

    array_each (pmu, pmus) {
        struct event_config config;

        if ((*pmu)->family && (*pmu)->family->ops.matches_terms)
            return true;
        event_config_init(&config, *pmu, NO_LOCATION);

        const struct format *format = term_format(&config, term);
        if (format)
            format_set(format, config.words, value);
        valid &= term_is_valid(&config, term);
        event_config_free(&config);
    }
    return valid;
}

static void offer_values(struct completion *completion, const pmu_list *pmus,
                         const struct event_config *config, const char *term, bool names_only)
{
    const struct format *format = term_format(config, term);
    const struct term_rule *rule = term_rule_find(config->pmu->family, term);

    if (!format)
        return;

    struct term_domain domain = term_domain_of(config, format);
    array_each (named, &domain.names) {
        if (term_domain_has(&domain, named->value) && is_valid_for_all(pmus, term, named->value))
            completion_add(completion, named->name, "", NULL);
    }
    for (uint64_t value = domain.min;
         !names_only && domain.max < LISTED_VALUE_LIMIT && value <= domain.max; value++) {
        AUTO_FREE char *text = xasprintf("%" PRIu64, value);
        AUTO_FREE char *meaning = rule && rule->explain ? rule->explain(value) : NULL;

        if (term_domain_has(&domain, value) && is_valid_for_all(pmus, term, value))
            completion_add(completion, text, "", meaning);
    }
    term_domain_free(&domain);
}

static void offer_term(struct completion *completion, const pmu_list *pmus,
                       const struct event_config *config, const struct format *format)
{
    const struct term_rule *rule = term_rule_find(config->pmu->family, format->name);
    struct term_domain domain = term_domain_of(config, format);
    const char *meaning = rule ? rule->meaning : format->spec;

    if (domain.min < domain.max &&
        (format_max(format) > 1 || is_valid_for_all(pmus, format->name, 1))) {
        completion_add(completion, format->name, "=", meaning);
        if (rule && rule->alias)
            completion_add(completion, rule->alias, "=", meaning);
    }
    term_domain_free(&domain);
}

static void offer_terms(struct completion *completion, const pmu_list *pmus,
                        const struct event_config *config, const setting_list *given)
{
    const struct family *family = config->pmu->family;

    array_each (format, &config->formats) {
        if (!setting_find(given, format->name))
            offer_term(completion, pmus, config, format);
    }
    for (const struct term_rule *rule = family ? family->terms : NULL; rule && rule->name; rule++) {
        if (rule->outside_attr && !setting_find(given, rule->name))
            completion_add(completion, rule->name, "=", rule->meaning);
    }
    if (!family || family->caps.has_period)
        completion_add(completion, "period", "=", "the number of events between samples");
    if (!family) {
        completion_add(completion, "freq", "=", "the number of samples per second");
        completion_add(completion, "call-graph", "=", "fp, lbr or no");
        completion_add(completion, "aux-sample-size", "=", "the bytes of trace in each sample");
        completion_add(completion, "aux-output", "", "write the samples into the trace");
    }
    offer_event_files(completion, config->pmu);
}

static void offer_core_events(struct completion *completion, struct machine *machine)
{
    pmu_list cores = machine_core_pmus(machine);

    array_each (core, &cores)
        offer_event_files(completion, *core);
    free(cores.items);
}

static void complete_terms(struct completion *completion, struct machine *machine,
                           const pmu_list *pmus)
{
    const size_t start = completion->stem;
    setting_list given = {0};

    extend_stem_past(completion, ",");

    AUTO_FREE char *earlier = xstrndup(completion->word + start, completion->stem - start);
    AUTO_FREE char *term = xstrndup(typed(completion), strcspn(typed(completion), "="));
    const bool is_sink = *term == '@';
    const bool is_value = is_sink || extend_stem_past(completion, "=");
    const bool is_listed = is_value && extend_stem_past(completion, "+@");

    setting_add_terms(&given, earlier, NO_LOCATION);
    array_each (pmu, pmus) {
        struct event_config config = list_default_config(*pmu);
        const struct term_rule *rule = term_rule_find((*pmu)->family, term);

        if (is_value && rule && rule->outside_attr)
            offer_core_events(completion, machine);
        else if (is_value)
            offer_values(completion, pmus, &config, is_sink ? "sink" : term, is_listed);
        else
            offer_terms(completion, pmus, &config, &given);
        event_config_free(&config);
    }
    setting_list_free(&given);
}

/* Extends the stem to the start of the last event. Commas between slashes belong to terms. */
static void skip_finished_events(struct completion *completion)
{
    bool in_terms = false;

    for (size_t i = completion->stem; completion->word[i]; i++) {
        in_terms ^= completion->word[i] == '/';
        if (!in_terms && completion->word[i] == ',')
            completion->stem = i + 1;
    }
}

void complete_event(struct completion *completion, struct machine *machine)
{
    skip_finished_events(completion);

    const char *event = typed(completion);
    const char *slash = strchr(event, '/');
    AUTO_FREE char *name = xstrndup(event, strcspn(event, "/"));

    completion->is_partial = !slash || !strchr(slash + 1, '/');
    if (!slash) {
        offer_names(completion, machine);
        if (!endswith(event, "::") && extend_stem_past(completion, ":"))
            offer_modifiers(completion, NULL);
        return;
    }
    extend_stem_past(completion, "/");
    if (!completion->is_partial) {
        offer_modifiers(completion, family_of(name));
        return;
    }

    pmu_list pmus = machine_find(machine, name);
    complete_terms(completion, machine, &pmus);
    free(pmus.items);
}
