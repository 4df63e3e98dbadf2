/* Completes an event string from the validator's own tables, so only valid values are offered. */
#include "src/cli/complete/complete.h"

#include "pmu/base/text.h"
#include "pmu/family.h"
#include "pmu/event/generic_events.h"
#include "pmu/event/libpfm.h"
#include "src/cli/list/list.h"

#include <inttypes.h>
#include <linux/perf_event.h>

enum { LISTED_VALUE_LIMIT = 16 };

static const char *typed(const struct completion *completion)
{
    return completion->word + completion->stem;
}

/* Settles all up to the last of these characters, if one has been typed since the stem. */
static bool settle_past(struct completion *completion, const char *characters)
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
    if (family && family->target == TRACES_ITS_DEVICE)
        return;
    offer(completion, "u", "", "user space");
    if (family && family->target == TRACES_IN_SOFTWARE)
        return;
    offer(completion, "k", "", "the kernel");
    offer(completion, "uk", "", "both");
    if (!family) {
        offer(completion, "p", "", "precise addresses");
        offer(completion, "up", "", "user space, with precise addresses");
    }
}

static void offer_from_libpfm(void *completion, const char *name, const char *description)
{
    offer(completion, name, "", description);
}

static void offer_event_files(struct completion *completion, const struct pmu *pmu)
{
    string_list names = pmu_event_names(pmu);

    array_each (name, &names)
        offer(completion, *name, "", pmu->family ? "a stored configuration" : "an event");
    string_list_free(&names);
}

static void offer_sources(struct completion *completion, struct machine *machine)
{
    for (const struct family *const *family = families; *family; family++) {
        pmu_list pmus = machine_find_trace(machine, (*family)->name);

        if (pmus.count)
            offer(completion, (*family)->name, "/", (*family)->title);
        for (size_t i = 0; pmus.count > 1 && i < pmus.count; i++)
            offer(completion, pmus.items[i]->name, "/", (*family)->title);
        free(pmus.items);
    }
}

static void offer_names(struct completion *completion, struct machine *machine)
{
    pmu_list cores = machine_core_pmus(machine);
    string_list generic = generic_event_names(cores.count);

    offer_sources(completion, machine);
    array_each (name, &generic)
        offer(completion, *name, "", "a sampled event");
    array_each (core, &cores) {
        offer(completion, (*core)->name, "/", "a core PMU");
        offer_event_files(completion, *core);
    }
    /* There are thousands, so they wait for a first letter. */
    if (*typed(completion) && sysfs_is_live(machine_sysfs(machine)))
        libpfm_list(typed(completion), offer_from_libpfm, completion);
    string_list_free(&generic);
    free(cores.items);
}

/* The settings have to suit all of a family's PMUs, unless they choose one. */
static bool suits_all(const pmu_list *pmus, const char *term, uint64_t value)
{
    bool suits = true;

    array_each (pmu, pmus) {
        struct event_config config;

        if ((*pmu)->family && (*pmu)->family->is_meant)
            return true;
        event_config_init(&config, *pmu, NOWHERE);

        const struct format *format = term_format(&config, term);
        if (format)
            format_set(format, config.words, value);
        suits &= term_is_valid(&config, term);
        event_config_free(&config);
    }
    return suits;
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
        if (term_domain_has(&domain, named->value) && suits_all(pmus, term, named->value))
            offer(completion, named->name, "", NULL);
    }
    for (uint64_t value = domain.min;
         !names_only && domain.max < LISTED_VALUE_LIMIT && value <= domain.max; value++) {
        AUTO_FREE char *text = xasprintf("%" PRIu64, value);
        AUTO_FREE char *meaning = rule && rule->explain ? rule->explain(value) : NULL;

        if (term_domain_has(&domain, value) && suits_all(pmus, term, value))
            offer(completion, text, "", meaning);
    }
    term_domain_free(&domain);
}

static void offer_term(struct completion *completion, const pmu_list *pmus,
                       const struct event_config *config, const struct format *format)
{
    const struct term_rule *rule = term_rule_find(config->pmu->family, format->name);
    struct term_domain domain = term_domain_of(config, format);
    const char *meaning = rule ? rule->meaning : format->spec;

    if (domain.min < domain.max && (format_max(format) > 1 || suits_all(pmus, format->name, 1))) {
        offer(completion, format->name, "=", meaning);
        if (rule && rule->alias)
            offer(completion, rule->alias, "=", meaning);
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
            offer(completion, rule->name, "=", rule->meaning);
    }
    if (!family || family->has_period)
        offer(completion, "period", "=", "take a sample every so many events");
    if (!family)
        offer(completion, "freq", "=", "take so many samples a second");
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

    settle_past(completion, ",");

    AUTO_FREE char *earlier = xstrndup(completion->word + start, completion->stem - start);
    AUTO_FREE char *term = xstrndup(typed(completion), strcspn(typed(completion), "="));
    const bool is_sink = *term == '@';
    const bool is_value = is_sink || settle_past(completion, "=");
    const bool is_listed = is_value && settle_past(completion, "+@");

    setting_add_terms(&given, earlier, NOWHERE);
    array_each (pmu, pmus) {
        struct event_config config = default_config(*pmu);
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

/* Settles the events before the last one. Commas between slashes belong to terms. */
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

    completion->goes_on = !slash || !strchr(slash + 1, '/');
    if (!slash) {
        offer_names(completion, machine);
        if (!text_ends_with(event, "::") && settle_past(completion, ":"))
            offer_modifiers(completion, NULL);
        return;
    }
    settle_past(completion, "/");
    if (!completion->goes_on) {
        offer_modifiers(completion, family_of(name));
        return;
    }

    pmu_list pmus = machine_find(machine, name);
    complete_terms(completion, machine, &pmus);
    free(pmus.items);
}
