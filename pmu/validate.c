#include "pmu/validate.h"

#include "pmu/base/number.h"
#include "pmu/base/suggest.h"
#include "pmu/base/text.h"

#include <inttypes.h>

/* Every event has these, besides the config words. */
static const char *const builtin_terms[] = {"period", "freq", "name"};

static const char *pmu_name(const struct event_config *config)
{
    return config->pmu ? config->pmu->name : "this event";
}

static bool is_builtin(const char *name)
{
    unsigned word;

    for (size_t i = 0; i < COUNT_OF(builtin_terms); i++) {
        if (same_name(name, builtin_terms[i]))
            return true;
    }
    return config_word_find(name, &word);
}

static void report_value(const struct event_config *config, const struct format *format,
                         struct place place, struct problems *problems)
{
    struct term_domain domain = term_domain_of(config->pmu, format);
    AUTO_FREE char *valid = term_domain_text(&domain);

    if (domain.lack && format_max(format) == 1)
        problem_error(problems, place, format->name, "%s needs %s", format->name, domain.lack);
    else
        problem_error(problems, place, format->name, "Invalid %s for %s. Valid values are: %s",
                      format->name, pmu_name(config), valid);
    term_domain_free(&domain);
}

void report_invalid_term(const struct event_config *config, const char *term,
                         struct problems *problems)
{
    const struct format *format = format_find(&config->formats, term);

    if (format)
        report_value(config, format, event_config_place(config, term), problems);
}

static void report_unknown_term(const struct event_config *config, const struct setting *setting,
                                struct problems *problems)
{
    struct suggestion suggestion = {.typed = setting->name};
    string_list events = config->pmu ? pmu_event_names(config->pmu) : (string_list){0};
    AUTO_FREE char *otherwise = config->pmu ? xasprintf("See \"auxcap list %s\"", config->pmu->name)
                                            : xstrdup("It takes period, freq and name");

    array_each (format, &config->formats)
        suggestion_offer(&suggestion, format->name);
    array_each (event, &events)
        suggestion_offer(&suggestion, *event);
    for (size_t i = 0; i < COUNT_OF(builtin_terms); i++)
        suggestion_offer(&suggestion, builtin_terms[i]);

    if (config->pmu && term_rule_find(config->pmu->family, setting->name))
        problem_error(problems, setting->place, setting->name,
                      "%s has no term \"%s\" on this machine: it needs a newer kernel or CPU",
                      pmu_name(config), setting->name);
    else
        problem_error(problems, setting->place, setting->name, "%s has no term \"%s\". %s",
                      pmu_name(config), setting->name, suggestion_advice(&suggestion, otherwise));
    string_list_free(&events);
}

static bool parse_term(const struct event_config *config, const struct format *format,
                       const struct setting *setting, uint64_t *value, struct problems *problems)
{
    struct term_domain domain = term_domain_of(config->pmu, format);
    AUTO_FREE char *valid = term_domain_text(&domain);
    const size_t errors = problems->errors;

    *value = 1;
    if (!format->mask)
        problem_error(problems, setting->place, format->name,
                      "%s has the format \"%s\", which auxcap cannot set. Leave it out",
                      format->name, format->spec);
    else if (!setting->value && format_max(format) > 1)
        problem_error(problems, setting->place, format->name,
                      "%s needs a value. Valid values are: %s", format->name, valid);
    else if (setting->value && !term_value_parse(&domain, setting->value, value))
        problem_error(problems, setting->place, format->name,
                      "cannot read \"%s\" as a value of %s. Valid values are: %s", setting->value,
                      format->name, valid);
    else if (*value > format_max(format))
        report_value(config, format, setting->place, problems);
    term_domain_free(&domain);
    return problems->errors == errors;
}

static void apply_term(struct event_config *config, const struct format *format,
                       const struct setting *setting, struct problems *problems)
{
    uint64_t value;

    if (!parse_term(config, format, setting, &value, problems))
        return;
    format_set(format, config->words, value);
    *array_push(&config->given) = (struct given_term){format, setting->place};
}

static void apply_rate(struct event_config *config, const struct setting *setting, uint64_t *rate,
                       struct problems *problems)
{
    uint64_t value;

    if (!setting->value || !parse_number(setting->value, &value) || !value || value > INT64_MAX) {
        problem_error(problems, setting->place, setting->name, "%s needs a number from 1 to 2^63-1",
                      setting->name);
        return;
    }
    *rate = value;
    config->rate_place = setting->place;
}

static void apply_builtin(struct event_config *config, const struct setting *setting,
                          struct problems *problems)
{
    unsigned word;

    if (same_name(setting->name, "period")) {
        apply_rate(config, setting, &config->period, problems);
    } else if (same_name(setting->name, "freq")) {
        apply_rate(config, setting, &config->frequency, problems);
    } else if (!config_word_find(setting->name, &word)) {
        free(config->label);
        config->label = setting->value ? xstrdup(setting->value) : NULL;
    } else if (setting->value && parse_number(setting->value, &config->words[word])) {
        config->word_places[word] = setting->place;
    } else {
        problem_error(problems, setting->place, setting->name,
                      "%s needs a number of at most 64 bits, such as 0x2401", setting->name);
    }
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
    if (event->value && !parse_bool(event->value, &wanted))
        problem_error(problems, event->place, event->name, "%s is an event and takes no value",
                      event->name);
    else if (wanted)
        setting_add_terms(&terms, text, event->place);

    array_each (term, &terms) {
        const struct format *format = format_find(&config->formats, term->name);

        if (setting_find(settings, term->name))
            continue;
        if (same_text(text_or(term->value, ""), "?"))
            problem_error(problems, event->place, term->name,
                          "%s has the parameter %s. Add %s=VALUE", event->name, term->name,
                          term->name);
        else if (format)
            apply_term(config, format, term, problems);
        else if (is_builtin(term->name))
            apply_builtin(config, term, problems);
        else
            report_unknown_term(config, term, problems);
    }
    setting_list_free(&terms);
    return true;
}

void apply_settings(struct event_config *config, const setting_list *settings,
                    struct problems *problems)
{
    /* Whole words and named events go first, so that single terms can refine them. */
    array_each (setting, settings) {
        if (format_find(&config->formats, setting->name))
            continue;
        if (is_builtin(setting->name))
            apply_builtin(config, setting, problems);
        else if (!apply_named_event(config, setting, settings, problems))
            report_unknown_term(config, setting, problems);
    }
    array_each (setting, settings) {
        const struct format *format = format_find(&config->formats, setting->name);

        if (format)
            apply_term(config, format, setting, problems);
    }
}

/* Judges the finished words, so that a value inside "config=" gets no easier a ride. */
static void check_domains(const struct event_config *config, struct problems *problems)
{
    array_each (format, &config->formats) {
        const uint64_t value = format_get(format, config->words);

        /* Whether 0 is acceptable depends on other terms, which is the family's business. */
        if (!value)
            continue;

        struct term_domain domain = term_domain_of(config->pmu, format);
        if (!term_domain_has(&domain, value))
            report_invalid_term(config, format->name, problems);
        else if (domain.unchecked)
            term_warning(config, problems, format->name,
                         "%s went unchecked, because %s/%s is absent or unreadable", format->name,
                         pmu_name(config), domain.unchecked);
        term_domain_free(&domain);
    }
}

void validate_trace(struct event_config *config, const setting_list *settings,
                    const struct trace_context *context, struct problems *problems)
{
    const struct family *family = config->pmu->family;

    family->set_defaults(config, context);
    apply_settings(config, settings, problems);
    check_domains(config, problems);
    family->check(config, context, problems);
}

void check_term_names(const struct family *family, const setting_list *settings,
                      struct problems *problems)
{
    array_each (setting, settings) {
        struct suggestion suggestion = {.typed = setting->name};

        if (is_builtin(setting->name) || term_rule_find(family, setting->name))
            continue;
        for (const struct term_rule *rule = family->terms; rule->name; rule++)
            suggestion_offer(&suggestion, rule->name);
        problem_warning(problems, setting->place, setting->name, "%s has no term \"%s\". %s",
                        family->name, setting->name,
                        suggestion_advice(&suggestion, "The section is not used on this machine"));
    }
}
