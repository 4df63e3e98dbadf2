#include "pmu/event/apply_terms.h"

#include "pmu/base/number.h"
#include "pmu/base/suggest.h"
#include "pmu/base/text.h"
#include "pmu/family.h"

/* Every event has these, besides the config words. */
static const char *const builtin_terms[] = {"period", "freq", "name", "aux-action"};

static const char *pmu_name(const struct event_config *config)
{
    return config->pmu ? config->pmu->name : "this event";
}

bool is_builtin_term(const char *name)
{
    unsigned word;

    for (size_t i = 0; i < COUNT_OF(builtin_terms); i++) {
        if (same_name(name, builtin_terms[i]))
            return true;
    }
    return config_word_find(name, &word);
}

static void report_value(const struct event_config *config, const struct format *format,
                         uint64_t value, struct place place, struct problems *problems)
{
    struct term_domain domain = term_domain_of(config, format);
    const struct named_value *named = term_domain_find(&domain, value);
    AUTO_FREE char *valid = term_domain_text(&domain);

    /* A term with a mask in caps/ keeps perf's wording, even when only 0 is left. */
    if (domain.lack && !term_rule_find(config->pmu->family, format->name)->mask_cap)
        problem_error(problems, place, format->name, "%s needs %s", format->name, domain.lack);
    else if (named && named->excluded)
        problem_error(problems, place, format->name, "%s cannot be used: %s. Valid values are: %s",
                      named->name, named->excluded, valid);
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
        report_value(config, format, format_get(format, config->words),
                     event_config_place(config, term), problems);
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
    if (config->pmu)
        term_offer_names(config->pmu->family, &suggestion);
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

static void report_unreadable(const struct event_config *config, const struct format *format,
                              const struct setting *setting, const struct term_domain *domain,
                              struct problems *problems)
{
    AUTO_FREE char *valid = term_domain_text(domain);
    AUTO_FREE char *words = xstrdup(setting->value);
    struct suggestion suggestion = {.typed = setting->value};
    uint64_t unused;

    if (!domain->names.count && !domain->names_only) {
        problem_error(problems, setting->place, format->name,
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
    problem_error(problems, setting->place, format->name,
                  "%s has no %s \"%s\". %s%sValid values are: %s", pmu_name(config), setting->name,
                  suggestion.typed, suggestion_advice(&suggestion, ""),
                  suggestion.best[0] ? " " : "", valid);
}

/* Returns false if the term is to stay as it is. */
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
        problem_error(problems, setting->place, format->name,
                      "\"%s\" cannot be combined in %s. Choose one", setting->value, setting->name);
    else if (names_unknown)
        problem_warning(problems, setting->place, format->name,
                        "%s went unchecked, because %s/%s is absent or unreadable", setting->value,
                        pmu_name(config), domain->unchecked);
    else
        report_unreadable(config, format, setting, domain, problems);
    return false;
}

/* Newer kernels widen CoreSight's, and a bare "timestamp" should go on meaning "on". */
static bool is_time_term(const struct event_config *config, const struct format *format)
{
    const struct family *family = config->pmu->family;

    return family && family->time_term && same_name(family->time_term, format->name);
}

static void apply_term(struct event_config *config, const struct format *format,
                       const struct setting *setting, struct problems *problems)
{
    struct term_domain domain = term_domain_of(config, format);
    AUTO_FREE char *valid = term_domain_text(&domain);
    uint64_t value = 1;
    bool usable = false;

    if (!format->mask)
        problem_error(problems, setting->place, format->name,
                      "%s has the format \"%s\", which auxcap cannot set. Leave it out",
                      format->name, format->spec);
    else if (!setting->value && format_max(format) > 1 && !is_time_term(config, format))
        problem_error(problems, setting->place, format->name,
                      "%s needs a value. Valid values are: %s", format->name, valid);
    else
        usable = !setting->value || parse_value(config, format, setting, &domain, &value, problems);

    if (usable && value > format_max(format)) {
        report_value(config, format, value, setting->place, problems);
        usable = false;
    }
    if (usable)
        format_set(format, config->words, value);
    *array_push(&config->given) = (struct given_term){format, setting->place, usable};
    term_domain_free(&domain);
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
    /* A term overrides -c and -F, but not another term. */
    if (!config->rate_is_term)
        config->period = config->frequency = 0;
    config->rate_is_term = true;
    *rate = value;
    config->rate_place = setting->place;
}

static void apply_aux_action(struct event_config *config, const struct setting *setting,
                             struct problems *problems)
{
    static const char *const names[] = {"start-paused", "pause", "resume"};

    config->aux_action_place = setting->place;
    for (unsigned i = 0; i < COUNT_OF(names); i++) {
        if (same_name(text_or(setting->value, ""), names[i])) {
            config->aux_action = (enum aux_action)bit(i);
            return;
        }
    }
    problem_error(problems, setting->place, setting->name,
                  "Invalid aux-action. Valid values are: start-paused, pause, resume");
}

static void apply_builtin(struct event_config *config, const struct setting *setting,
                          struct problems *problems)
{
    unsigned word;

    if (same_name(setting->name, "period")) {
        apply_rate(config, setting, &config->period, problems);
    } else if (same_name(setting->name, "freq")) {
        apply_rate(config, setting, &config->frequency, problems);
    } else if (same_name(setting->name, "aux-action")) {
        apply_aux_action(config, setting, problems);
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
        else if (is_builtin_term(term->name))
            apply_builtin(config, term, problems);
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
setting_list join_lists(const struct event_config *config, const setting_list *settings)
{
    setting_list joined = {0};

    array_each (setting, settings) {
        struct setting *last = joined.count ? &joined.items[joined.count - 1] : NULL;
        const struct term_rule *rule = last ? rule_of(config, last->name) : NULL;

        if (rule && rule->takes_list && last->value && !setting->value &&
            last->place.line == setting->place.line && !rule_of(config, setting->name) &&
            !term_format(config, setting->name))
            text_append(&last->value, ",%s", setting->name);
        else
            setting_add(&joined, setting->name, setting->value, setting->place);
    }
    return joined;
}

static void apply_other(struct event_config *config, const struct setting *setting,
                        const setting_list *settings, struct problems *problems)
{
    const struct term_rule *rule = rule_of(config, setting->name);

    if (rule && rule->outside_attr)
        setting_add(&config->extras, rule->name, setting->value, setting->place);
    else if (is_builtin_term(setting->name))
        apply_builtin(config, setting, problems);
    else if (!apply_named_event(config, setting, settings, problems))
        report_unknown_term(config, setting, problems);
}

void apply_settings(struct event_config *config, const setting_list *given,
                    struct problems *problems)
{
    setting_list settings = join_lists(config, given);

    /* Whole words and named events go first, so that single terms can refine them. */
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
