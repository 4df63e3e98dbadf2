/* Checks a trace event's config against each term's valid values and the family's rules. */
#include "pmu/event/validate.h"

#include "pmu/base/text.h"
#include "pmu/event/builtin_terms.h"

#include <inttypes.h>

uint64_t validate_stray_bits(const struct event_config *config, unsigned word)
{
    uint64_t stray = config->words[word];

    array_each (format, &config->formats) {
        if (format->word == word)
            stray &= ~format->mask;
    }
    return stray;
}

void validate_warn_of_stray_bits(const struct event_config *config, unsigned first_word,
                                 struct problems *problems)
{
    for (unsigned word = first_word; word < CONFIG_WORDS; word++) {
        if (validate_stray_bits(config, word))
            problem_warning(problems, config->word_locations[word], format_word_name(word),
                            "%s ignores the bits %#" PRIx64 " of %s", config->pmu->name,
                            validate_stray_bits(config, word), format_word_name(word));
    }
}

void validate_warn_if_unused(const struct event_config *config, const char *term, const char *needs,
                             struct problems *problems)
{
    if (event_config_is_given(config, term) && event_config_get(config, term) &&
        !event_config_get(config, needs) && !event_config_was_refused(config, needs))
        term_warning(config, problems, term, "%s has no effect without %s", term, needs);
}

void validate_require_term(const struct event_config *config, const char *term,
                           struct problems *problems)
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
        term_report_invalid(config, term, problems);
    term_domain_free(&domain);
}

/* If two terms share their bits, only the term that the user named is checked. */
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

/* Checks the final config words, so that values given through "config=" are checked too. */
static void check_domains(const struct event_config *config, struct problems *problems)
{
    array_each (format, &config->formats) {
        const uint64_t value = format_get(format, config->words);

        /* Whether 0 is acceptable depends on other terms, so the family checks that. */
        if (!value || is_unnamed_alias(config, format))
            continue;

        struct term_domain domain = term_domain_of(config, format);
        if (!term_domain_has(&domain, value))
            term_report_invalid(config, format->name, problems);
        else if (domain.unchecked)
            term_warning(config, problems, format->name,
                         "%s could not be checked, because %s/%s is absent or unreadable",
                         format->name, config->pmu->name, domain.unchecked);
        term_domain_free(&domain);
    }
}

static void check_timing(const struct event_config *config, const struct trace_context *context,
                         struct problems *problems)
{
    const struct family *family = config->pmu->family;

    if (!family->caps.has_period && (config->period || config->frequency))
        problem_warning(problems, config->rate_location, config->period ? "period" : "freq",
                        "a period or frequency has no effect on %s", config->pmu->name);
    if (context->per_cpu && family->caps.time_term &&
        !event_config_get(config, family->caps.time_term) &&
        !event_config_was_refused(config, family->caps.time_term))
        term_warning(config, problems, family->caps.time_term,
                     "without %s, a decoder cannot tell which thread made each part of the trace. "
                     "Turn the term on, or trace with --per-thread",
                     family->caps.time_term);
}

void validate_trace(struct event_config *config, const setting_list *settings,
                    const struct trace_context *context, struct problems *problems)
{
    const struct family *family = config->pmu->family;

    if (family->ops.set_defaults)
        family->ops.set_defaults(config, context);
    terms_apply(config, settings, problems);
    check_domains(config, problems);
    check_timing(config, context, problems);
    if (family->ops.check)
        family->ops.check(config, context, problems);
}

void validate_term_names(const struct family *family, const setting_list *settings,
                         struct problems *problems)
{
    array_each (setting, settings) {
        struct suggestion suggestion = {.typed = setting->name};

        if (builtin_term_exists(setting->name) || term_rule_find(family, setting->name))
            continue;
        term_offer_names(family, &suggestion);

        /* A bare name that resembles no term may be a named event, which only sysfs lists. */
        if (setting->value || suggestion.best[0])
            problem_warning(
                problems, setting->location, setting->name, "%s has no term \"%s\". %s",
                family->name, setting->name,
                suggestion_advice(&suggestion, "The section is not used on this machine"));
    }
}
