#include "pmu/event/validate.h"

#include "pmu/base/text.h"

#include <inttypes.h>

uint64_t stray_bits(const struct event_config *config, unsigned word)
{
    uint64_t stray = config->words[word];

    array_each (format, &config->formats) {
        if (format->word == word)
            stray &= ~format->mask;
    }
    return stray;
}

void warn_of_stray_bits(const struct event_config *config, unsigned first_word,
                        struct problems *problems)
{
    for (unsigned word = first_word; word < CONFIG_WORDS; word++) {
        if (stray_bits(config, word))
            problem_warning(problems, config->word_places[word], config_word_name(word),
                            "%s ignores the bits %#" PRIx64 " of %s", config->pmu->name,
                            stray_bits(config, word), config_word_name(word));
    }
}

void warn_if_idle(const struct event_config *config, const char *term, const char *needs,
                  struct problems *problems)
{
    if (event_config_is_given(config, term) && event_config_get(config, term) &&
        !event_config_get(config, needs) && !event_config_was_refused(config, needs))
        term_warning(config, problems, term, "%s has no effect without %s", term, needs);
}

void require_term(const struct event_config *config, const char *term, struct problems *problems)
{
    const struct format *format = term_format(config, term);

    if (!format || event_config_get(config, term) || event_config_was_refused(config, term))
        return;

    struct term_domain domain = term_domain_of(config, format);
    AUTO_FREE char *valid = term_domain_text(&domain);
    if (!event_config_is_given(config, term))
        term_error(config, problems, term, "%s needs a %s. Valid values are: %s", config->pmu->name,
                   term, valid);
    else if (!term_domain_has(&domain, 0))
        report_invalid_term(config, term, problems);
    term_domain_free(&domain);
}

/* Where two terms share their bits, the one that the user named speaks for both. */
static bool is_unnamed_alias(const struct event_config *config, const struct format *format)
{
    bool shared = false;

    array_each (given, &config->given) {
        if (given->format == format)
            return false;
        shared |= given->format->word == format->word && given->format->mask == format->mask;
    }
    return shared;
}

/* Judges the finished words, so that a value inside "config=" gets no easier a ride. */
static void check_domains(const struct event_config *config, struct problems *problems)
{
    array_each (format, &config->formats) {
        const uint64_t value = format_get(format, config->words);

        /* Whether 0 is acceptable depends on other terms, which is the family's business. */
        if (!value || is_unnamed_alias(config, format))
            continue;

        struct term_domain domain = term_domain_of(config, format);
        if (!term_domain_has(&domain, value))
            report_invalid_term(config, format->name, problems);
        else if (domain.unchecked)
            term_warning(config, problems, format->name,
                         "%s went unchecked, because %s/%s is absent or unreadable", format->name,
                         config->pmu->name, domain.unchecked);
        term_domain_free(&domain);
    }
}

static void check_timing(const struct event_config *config, const struct trace_context *context,
                         struct problems *problems)
{
    const struct family *family = config->pmu->family;

    if (!family->has_period && (config->period || config->frequency))
        problem_warning(problems, config->rate_place, config->period ? "period" : "freq",
                        "a period or frequency has no effect on %s", config->pmu->name);
    if (context->per_cpu && family->time_term && !event_config_get(config, family->time_term) &&
        !event_config_was_refused(config, family->time_term))
        term_warning(config, problems, family->time_term,
                     "without %s, a decoder cannot tell which thread ran when. Turn it on, or "
                     "trace with --per-thread",
                     family->time_term);
}

void validate_trace(struct event_config *config, const setting_list *settings,
                    const struct trace_context *context, struct problems *problems)
{
    const struct family *family = config->pmu->family;

    if (family->set_defaults)
        family->set_defaults(config, context);
    apply_settings(config, settings, problems);
    check_domains(config, problems);
    check_timing(config, context, problems);
    if (family->check)
        family->check(config, context, problems);
}

void check_term_names(const struct family *family, const setting_list *settings,
                      struct problems *problems)
{
    array_each (setting, settings) {
        struct suggestion suggestion = {.typed = setting->name};

        if (is_builtin_term(setting->name) || term_rule_find(family, setting->name))
            continue;
        term_offer_names(family, &suggestion);

        /* A bare name that is like no term can be one of the events that only sysfs lists. */
        if (setting->value || suggestion.best[0])
            problem_warning(
                problems, setting->place, setting->name, "%s has no term \"%s\". %s", family->name,
                setting->name,
                suggestion_advice(&suggestion, "The section is not used on this machine"));
    }
}
