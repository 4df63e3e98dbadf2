#include "pmu/term.h"

#include "pmu/base/number.h"
#include "pmu/base/text.h"
#include "pmu/family.h"

#include <inttypes.h>

const struct term_rule *term_rule_find(const struct family *family, const char *name)
{
    for (const struct term_rule *rule = family ? family->terms : NULL; rule && rule->name; rule++) {
        if (same_name(rule->name, name))
            return rule;
    }
    return NULL;
}

static bool read_cap(const struct pmu *pmu, const char *cap, struct term_domain *domain,
                     uint64_t *value)
{
    AUTO_FREE char *path = xasprintf("caps/%s", cap);

    if (pmu_read_hex(pmu, path, value))
        return true;
    if (!domain->unchecked)
        domain->unchecked = xstrdup(path);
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

    if (rule->cap && read_cap(pmu, rule->cap, domain, &flag) && !flag) {
        keep_choices(domain, bit(0));
        domain->lack =
            xasprintf("%s, which this CPU lacks (caps/%s is 0)", rule->feature, rule->cap);
    } else if (rule->mask_cap && read_cap(pmu, rule->mask_cap, domain, &mask)) {
        keep_choices(domain, rule->zero_is_exempt ? mask | bit(0) : mask);
    }
}

struct term_domain term_domain_of(const struct pmu *pmu, const struct format *format)
{
    const struct term_rule *rule = term_rule_find(pmu->family, format->name);
    struct term_domain domain = {.max = format_max(format)};

    if (rule)
        apply_caps(pmu, rule, &domain);
    return domain;
}

void term_domain_free(struct term_domain *domain)
{
    free(domain->lack);
    free(domain->unchecked);
}

bool term_domain_has(const struct term_domain *domain, uint64_t value)
{
    return value >= domain->min && value <= domain->max &&
           (!domain->choices || (domain->choices & bit((unsigned)value)));
}

char *term_domain_text(const struct term_domain *domain)
{
    if (domain->choices)
        return bit_positions_text(&domain->choices, 1);
    if (domain->min == domain->max)
        return xasprintf("%" PRIu64, domain->min);
    if (domain->max > UINT32_MAX)
        return xasprintf("%" PRIu64 "-%#" PRIx64, domain->min, domain->max);
    return xasprintf("%" PRIu64 "%c%" PRIu64, domain->min,
                     domain->max - domain->min == 1 ? ',' : '-', domain->max);
}

bool term_value_parse(const struct term_domain *domain, const char *text, uint64_t *value)
{
    bool flag;

    if (same_name(text, "min"))
        *value = domain->min;
    else if (same_name(text, "max"))
        *value = domain->max;
    else if (parse_bool(text, &flag))
        *value = flag;
    else
        return parse_number(text, value);
    return true;
}
