/* Works out a term's valid values from its format and the PMU's caps, and parses values. */
#include "pmu/event/term.h"

#include "pmu/base/number.h"
#include "pmu/base/text.h"
#include "pmu/family.h"

#include <inttypes.h>

const struct term_rule *term_rule_find(const struct family *family, const char *name)
{
    for (const struct term_rule *rule = family ? family->terms : NULL; rule && rule->name; rule++) {
        if (text_same_name(rule->name, name) || (rule->alias && text_same_name(rule->alias, name)))
            return rule;
    }
    return NULL;
}

void term_offer_names(const struct family *family, struct suggestion *suggestion)
{
    for (const struct term_rule *rule = family ? family->terms : NULL; rule && rule->name; rule++) {
        suggestion_offer(suggestion, rule->name);
        if (rule->alias)
            suggestion_offer(suggestion, rule->alias);
    }
}

const struct format *term_format(const struct event_config *config, const char *name)
{
    const struct term_rule *rule = config->pmu ? term_rule_find(config->pmu->family, name) : NULL;

    return format_find(&config->formats, rule ? rule->name : name);
}

void term_domain_name(struct term_domain *domain, const char *name, uint64_t value, bool combines)
{
    *array_push(&domain->names) = (struct named_value){xstrdup(name), value, combines, NULL};
}

void term_domain_lack(struct term_domain *domain, const char *format, ...)
{
    va_list arguments;

    free(domain->lack);
    va_start(arguments, format);
    domain->lack = xvasprintf(format, arguments);
    va_end(arguments);
    domain->min = domain->max = 0;
}

void term_domain_unchecked(struct term_domain *domain, const char *path)
{
    if (!domain->unchecked)
        domain->unchecked = xstrdup(path);
}

static bool read_cap(const struct pmu *pmu, const char *cap, struct term_domain *domain,
                     uint64_t *value)
{
    AUTO_FREE char *path = xasprintf("caps/%s", cap);

    if (pmu_read_hex(pmu, path, value))
        return true;
    term_domain_unchecked(domain, path);
    return false;
}

static void keep_choices(struct term_domain *domain, uint64_t choices)
{
    if (domain->max < 63)
        choices &= bits(UINT64_MAX, (unsigned)domain->max, 0);
    domain->choices = choices ? choices : bit(0);
    domain->min = (uint64_t)__builtin_ctzll(domain->choices);
    domain->max = 63 - (uint64_t)__builtin_clzll(domain->choices);
}

static void apply_caps(const struct pmu *pmu, const struct term_rule *rule,
                       struct term_domain *domain)
{
    uint64_t flag, mask;

    if (rule->cap && read_cap(pmu, rule->cap, domain, &flag) && !flag)
        term_domain_lack(domain, "%s, which this CPU lacks (caps/%s is 0)", rule->feature,
                         rule->cap);
    else if (rule->mask_cap && read_cap(pmu, rule->mask_cap, domain, &mask))
        keep_choices(domain, rule->zero_is_exempt ? mask | bit(0) : mask);
}

struct term_domain term_domain_of(const struct event_config *config, const struct format *format)
{
    const struct term_rule *rule = term_rule_find(config->pmu->family, format->name);
    struct term_domain domain = {.max = format_max(format)};

    if (rule)
        apply_caps(config->pmu, rule, &domain);
    if (rule && rule->narrow)
        rule->narrow(config, &domain);
    return domain;
}

void term_domain_free(struct term_domain *domain)
{
    array_each (named, &domain->names)
        free(named->name);
    free(domain->names.items);
    free(domain->lack);
    free(domain->unchecked);
}

const struct named_value *term_domain_find(const struct term_domain *domain, uint64_t value)
{
    array_each (named, &domain->names) {
        if (named->value == value)
            return named;
    }
    return NULL;
}

static bool is_named(const struct term_domain *domain, uint64_t value)
{
    uint64_t combined = 0;

    array_each (named, &domain->names) {
        if (named->value == value)
            return !named->excluded;
        if (named->combines && !(named->value & ~value))
            combined |= named->value;
    }
    return value && combined == value;
}

bool term_domain_has(const struct term_domain *domain, uint64_t value)
{
    return value >= domain->min && value <= domain->max && !(value & domain->forbidden_bits) &&
           (!domain->choices || (domain->choices & bit((unsigned)value))) &&
           (!domain->names_only || is_named(domain, value));
}

bool term_is_valid(const struct event_config *config, const char *term)
{
    const struct format *format = term_format(config, term);

    if (!format)
        return false;

    struct term_domain domain = term_domain_of(config, format);
    const bool valid = term_domain_has(&domain, format_get(format, config->words));
    term_domain_free(&domain);
    return valid;
}

char *term_value_name(const struct event_config *config, const char *term)
{
    const struct format *format = term_format(config, term);

    if (!format)
        return NULL;

    struct term_domain domain = term_domain_of(config, format);
    const struct named_value *named = term_domain_find(&domain, format_get(format, config->words));
    char *name = named ? xstrdup(named->name) : NULL;
    term_domain_free(&domain);
    return name;
}

static char *numbers_text(const struct term_domain *domain)
{
    if (domain->choices)
        return number_bit_positions_text(&domain->choices, 1);
    if (domain->forbidden_bits)
        return xasprintf("bits of %#" PRIx64, domain->max & ~domain->forbidden_bits);
    if (domain->min == domain->max)
        return xasprintf("%" PRIu64, domain->min);
    if (domain->max > UINT32_MAX)
        return xasprintf("%" PRIu64 "-%#" PRIx64, domain->min, domain->max);
    return xasprintf("%" PRIu64 "%c%" PRIu64, domain->min,
                     domain->max - domain->min == 1 ? ',' : '-', domain->max);
}

char *term_domain_text(const struct term_domain *domain)
{
    char *text = domain->names_only ? NULL : numbers_text(domain);

    array_each (named, &domain->names) {
        if (term_domain_has(domain, named->value))
            text_join(&text, ", ", "%s", named->name);
    }
    return text ? text : xstrdup("none");
}

static bool parse_item(const struct term_domain *domain, const char *text, struct named_value *item)
{
    bool flag;

    array_each (named, &domain->names) {
        /* A PCI address is usually written without its domain. */
        if (text_same_name(named->name, text) ||
            text_same_name(startswith(named->name, "0000:") ?: "", text)) {
            *item = *named;
            return true;
        }
    }
    *item = (struct named_value){0};
    if (text_same_name(text, "min"))
        item->value = domain->min;
    else if (text_same_name(text, "max"))
        item->value = domain->max & ~domain->forbidden_bits;
    else if (number_parse_bool(text, &flag))
        item->value = flag;
    else if (!number_parse(text, &item->value))
        return false;
    item->combines = domain->forbidden_bits != 0;
    return true;
}

enum term_parse term_value_parse(const struct term_domain *domain, const char *text,
                                 uint64_t *value)
{
    AUTO_FREE char *copy = xstrdup(text);
    size_t count = 0;
    bool all_combine = true;

    *value = 0;
    for (char *rest = copy, *word; (word = strsep(&rest, LIST_SEPARATORS));) {
        struct named_value item;

        if (!*word)
            continue;
        if (!parse_item(domain, word, &item))
            return TERM_UNREADABLE;
        *value |= item.value;
        all_combine &= item.combines;
        count++;
    }
    if (!count || (!domain->names.count && strpbrk(text, LIST_SEPARATORS)))
        return TERM_UNREADABLE;
    return count == 1 || all_combine ? TERM_PARSED : TERM_DOES_NOT_COMBINE;
}
