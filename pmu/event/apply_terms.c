/* Applies the user's terms to an event's config words, and reports invalid terms. */
#include "pmu/event/apply_terms.h"

#include "pmu/base/number.h"
#include "pmu/base/suggest.h"
#include "pmu/base/text.h"
#include "pmu/event/builtin_terms.h"
#include "pmu/family.h"

static const char *pmu_name(const struct event_config *config)
{
    return config->pmu ? config->pmu->name : "this event";
}

static void report_value(const struct event_config *config, const struct format *format,
                         uint64_t value, struct source_location location, struct problems *problems)
{
    struct term_domain domain = term_domain_of(config, format);
    const struct named_value *named = term_domain_find(&domain, value);
    AUTO_FREE char *valid = term_domain_text(&domain);

    /* A term with a mask in caps/ keeps perf's wording, even when only 0 is left. */
    if (domain.lack && !term_rule_find(config->pmu->family, format->name)->mask_cap)
        problem_error(problems, location, format->name, "%s needs %s", format->name, domain.lack);
    else if (named && named->excluded)
        problem_error(problems, location, format->name,
                      "%s cannot be used: %s. Valid values are: %s", named->name, named->excluded,
                      valid);
    else
        problem_error(problems, location, format->name, "Invalid %s for %s. Valid values are: %s",
                      format->name, pmu_name(config), valid);
    term_domain_free(&domain);
}

void term_report_invalid(const struct event_config *config, const char *term,
                         struct problems *problems)
{
    const struct format *format = format_find(&config->formats, term);

    if (format)
        report_value(config, format, format_get(format, config->words),
                     event_config_location(config, term), problems);
}

static void report_unknown_term(const struct event_config *config, const struct setting *setting,
                                struct problems *problems)
{
    struct suggestion suggestion = {.typed = setting->name};
    string_list events = config->pmu ? pmu_event_names(config->pmu) : (string_list){0};
    AUTO_FREE char *otherwise = config->pmu
                                    ? xasprintf("See \"auxcap list %s\"", config->pmu->name)
                                    : xstrdup("See auxcap-profile(5) for the terms of every event");

    array_each (format, &config->formats)
        suggestion_offer(&suggestion, format->name);
    array_each (event, &events)
        suggestion_offer(&suggestion, *event);
    if (config->pmu)
        term_offer_names(config->pmu->family, &suggestion);
    builtin_terms_offer_names(&suggestion);

    if (config->pmu && term_rule_find(config->pmu->family, setting->name))
        problem_error(problems, setting->location, setting->name,
                      "%s has no term \"%s\" on this machine. The term needs a newer kernel or CPU",
                      pmu_name(config), setting->name);
    else
        problem_error(problems, setting->location, setting->name, "%s has no term \"%s\". %s",
                      pmu_name(config), setting->name, suggestion_advice(&suggestion, otherwise));
    string_list_free(&events);
}

static void report_unparsable(const struct event_config *config, const struct format *format,
                              const struct setting *setting, const struct term_domain *domain,
                              struct problems *problems)
{
    AUTO_FREE char *valid = term_domain_text(domain);
    AUTO_FREE char *words = xstrdup(setting->value);
    struct suggestion suggestion = {.typed = setting->value};
    uint64_t unused;

    if (!domain->names.count && !domain->names_only) {
        problem_error(problems, setting->location, format->name,
                      "cannot read \"%s\" as a value of %s. Valid values are: %s", setting->value,
                      format->name, valid);
        return;
    }
    for (char *rest = words, *word; (word = strsep(&rest, LIST_SEPARATORS));) {
        if (*word && term_value_parse(domain, word, &unused) != TERM_PARSED)
            suggestion.typed = word;
    }
    array_each (named, &domain->names) {
        if (term_domain_has(domain, named->value))
            suggestion_offer(&suggestion, named->name);
    }
    problem_error(problems, setting->location, format->name,
                  "%s has no %s \"%s\". %s%sValid values are: %s", pmu_name(config), setting->name,
                  suggestion.typed, suggestion_advice(&suggestion, ""),
                  suggestion.best[0] ? " " : "", valid);
}

/* Returns false, after reporting the reason, if the value cannot be applied. */
static bool parse_value(const struct event_config *config, const struct format *format,
                        const struct setting *setting, const struct term_domain *domain,
                        uint64_t *value, struct problems *problems)
{
    const struct term_rule *rule = term_rule_find(config->pmu->family, format->name);
    const enum term_parse result = term_value_parse(domain, setting->value, value);
    const bool names_unknown = rule && rule->alias && domain->unchecked && !domain->names.count;

    if (result == TERM_PARSED ||
        (rule && rule->guess && domain->unchecked && rule->guess(setting->value, value)))
        return true;
    if (result == TERM_DOES_NOT_COMBINE)
        problem_error(problems, setting->location, format->name,
                      "the values \"%s\" cannot be combined in %s. Choose one of them",
                      setting->value, setting->name);
    else if (names_unknown)
        problem_warning(problems, setting->location, format->name,
                        "%s could not be checked, because %s/%s is absent or unreadable",
                        setting->value, pmu_name(config), domain->unchecked);
    else
        report_unparsable(config, format, setting, domain, problems);
    return false;
}

/* Newer kernels widen CoreSight's timestamp field, but a bare "timestamp" must still mean "on". */
static bool is_time_term(const struct event_config *config, const struct format *format)
{
    const struct family *family = config->pmu->family;

    return family && family->caps.time_term && text_same_name(family->caps.time_term, format->name);
}

static void apply_term(struct event_config *config, const struct format *format,
                       const struct setting *setting, struct problems *problems)
{
    struct term_domain domain = term_domain_of(config, format);
    AUTO_FREE char *valid = term_domain_text(&domain);
    uint64_t value = 1;
    bool usable = false;

    if (!format->mask)
        problem_error(problems, setting->location, format->name,
                      "%s has the format \"%s\", which auxcap cannot set. Leave the term out",
                      format->name, format->spec);
    else if (!setting->value && format_max(format) > 1 && !is_time_term(config, format))
        problem_error(problems, setting->location, format->name,
                      "%s needs a value. Valid values are: %s", format->name, valid);
    else
        usable = !setting->value || parse_value(config, format, setting, &domain, &value, problems);

    if (usable && value > format_max(format)) {
        report_value(config, format, value, setting->location, problems);
        usable = false;
    }
    if (usable)
        format_set(format, config->words, value);
    *array_push(&config->given) = (struct given_term){format, setting->location, usable};
    term_domain_free(&domain);
}

/* Applies one of the PMU's named events, such as mem-loads. False if there is no such event. */
static bool apply_named_event(struct event_config *config, const struct setting *event,
                              const setting_list *settings, struct problems *problems)
{
    AUTO_FREE char *text = config->pmu ? pmu_event_terms(config->pmu, event->name) : NULL;
    setting_list terms = {0};
    bool wanted = true;

    if (!text)
        return false;
    if (event->value && !number_parse_bool(event->value, &wanted))
        problem_error(problems, event->location, event->name, "%s is an event and takes no value",
                      event->name);
    else if (wanted)
        setting_add_terms(&terms, text, event->location);

    array_each (term, &terms) {
        const struct format *format = format_find(&config->formats, term->name);

        if (setting_find(settings, term->name))
            continue;
        if (streq(term->value ?: "", "?"))
            problem_error(problems, event->location, term->name,
                          "%s has the parameter %s. Add %s=VALUE", event->name, term->name,
                          term->name);
        else if (format)
            apply_term(config, format, term, problems);
        else if (builtin_term_exists(term->name))
            builtin_term_apply(config, term, problems);
        else
            report_unknown_term(config, term, problems);
    }
    setting_list_free(&terms);
    return true;
}

static const struct term_rule *rule_of(const struct event_config *config, const char *name)
{
    return config->pmu ? term_rule_find(config->pmu->family, name) : NULL;
}

/* In an event string, "filter=a,b" arrives as a term and a bare name. This joins them again. */
setting_list terms_join_lists(const struct event_config *config, const setting_list *settings)
{
    setting_list joined = {0};

    array_each (setting, settings) {
        struct setting *last = joined.count ? &joined.items[joined.count - 1] : NULL;
        const struct term_rule *rule = last ? rule_of(config, last->name) : NULL;

        if (rule && rule->takes_list && last->value && !setting->value &&
            last->location.line == setting->location.line && !rule_of(config, setting->name) &&
            !term_format(config, setting->name) && !builtin_term_exists(setting->name))
            text_append(&last->value, ",%s", setting->name);
        else
            setting_add(&joined, setting->name, setting->value, setting->location);
    }
    return joined;
}

static void apply_other(struct event_config *config, const struct setting *setting,
                        const setting_list *settings, struct problems *problems)
{
    const struct term_rule *rule = rule_of(config, setting->name);

    if (rule && rule->outside_attr)
        setting_add(&config->extras, rule->name, setting->value, setting->location);
    else if (builtin_term_exists(setting->name))
        builtin_term_apply(config, setting, problems);
    else if (!apply_named_event(config, setting, settings, problems))
        report_unknown_term(config, setting, problems);
}

void terms_apply(struct event_config *config, const setting_list *given, struct problems *problems)
{
    setting_list settings = terms_join_lists(config, given);

    /* Whole config words and named events go first, so that single terms can refine them. */
    array_each (setting, &settings) {
        if (!term_format(config, setting->name))
            apply_other(config, setting, &settings, problems);
    }
    array_each (setting, &settings) {
        const struct format *format = term_format(config, setting->name);

        if (format)
            apply_term(config, format, setting, problems);
    }
    setting_list_free(&settings);
}
