/* auxcap list PMU, as text. */
#include "src/cli/list/list.h"

#include "pmu/base/text.h"
#include "pmu/family.h"

#include <inttypes.h>
#include <sys/param.h>

enum {
    EXPLAINED_VALUE_LIMIT = 16,
    SHORT_LIST_LIMIT = 40,
};

static void show_file(const struct pmu *pmu, const char *label, const char *path)
{
    AUTO_FREE char *content = pmu_read(pmu, path);

    if (content)
        outbuf_line(&cli_stdout, "  %s: %s", label, content);
}

static void show_identity(const struct pmu *pmu)
{
    AUTO_FREE char *cpus = list_cpus_text(pmu);
    const char *kind = pmu->family ? pmu->family->title : pmu->core ? "core PMU" : "PMU";

    AUTO_FREE char *type = list_type_text(pmu);
    outbuf_line(&cli_stdout, "%s: %s, type %s", pmu->name, kind, type);
    outbuf_line(&cli_stdout, "  %s: %s", pmu->cpus_source == PMU_HAS_CPUMASK ? "cpumask" : "CPUs",
                cpus);
    show_file(pmu, "alias", "alias");
    show_file(pmu, "identifier", "identifier");
    show_file(pmu, "address filters", "nr_addr_filters");
}

/* "0 = 2 KiB, 1 = 4 KiB, ...", or NULL if there is nothing to explain. */
static char *explain_values(const struct term_rule *rule, const struct term_domain *domain)
{
    char *text = NULL;

    if (!rule->explain || domain->lack || domain->max >= EXPLAINED_VALUE_LIMIT)
        return NULL;
    for (uint64_t value = domain->min; value <= domain->max; value++) {
        if (term_domain_has(domain, value)) {
            AUTO_FREE char *meaning = rule->explain(value);

            text_join(&text, ", ", "%" PRIu64 " = %s", value, meaning);
        }
    }
    return text;
}

static void show_term(const struct event_config *defaults, const struct format *format, int width)
{
    const struct pmu *pmu = defaults->pmu;
    const struct term_rule *rule = term_rule_find(pmu->family, format->name);
    struct term_domain domain = term_domain_of(defaults, format);
    AUTO_FREE char *valid = term_domain_text(&domain);
    AUTO_FREE char *explained = rule ? explain_values(rule, &domain) : NULL;
    AUTO_FREE char *lack = domain.lack ? xasprintf("needs %s", domain.lack) : NULL;
    const int indent = width + 4;
    AUTO_FREE char *long_list =
        strlen(valid) > SHORT_LIST_LIMIT ? xasprintf("valid: %s", valid) : NULL;

    outbuf_line(&cli_stdout, "  %-*s  %-16s default %-4" PRIu64 " %s%s", width, format->name,
                format->spec, format_get(format, defaults->words), long_list ? "" : "valid ",
                long_list ? "" : valid);
    if (rule)
        outbuf_wrapped(&cli_stdout, indent, rule->meaning);
    if (rule && rule->alias)
        outbuf_line(&cli_stdout, "%*salso called %s", indent, "", rule->alias);
    if (long_list)
        outbuf_wrapped(&cli_stdout, indent, long_list);
    if (explained)
        outbuf_wrapped(&cli_stdout, indent, explained);
    if (lack)
        outbuf_wrapped(&cli_stdout, indent, lack);
    term_domain_free(&domain);
}

static void show_terms(const struct pmu *pmu)
{
    struct event_config defaults = list_default_config(pmu);
    int width = 0;

    if (pmu->family)
        outbuf_line(&cli_stdout, "  default config: %#" PRIx64, defaults.words[0]);
    if (defaults.period)
        outbuf_line(&cli_stdout, "  default period: %" PRIu64, defaults.period);
    if (defaults.formats.count)
        outbuf_text(&cli_stdout, "\nTerms:\n");
    array_each (format, &defaults.formats)
        width = MAX(width, (int)strnlen(format->name, 30));
    array_each (format, &defaults.formats)
        show_term(&defaults, format, width);
    for (const struct term_rule *rule = pmu->family ? pmu->family->terms : NULL; rule && rule->name;
         rule++) {
        if (rule->outside_attr)
            outbuf_line(&cli_stdout, "  %-*s  %s", width, rule->name, rule->meaning);
    }
    event_config_free(&defaults);
}

static void show_caps(const struct pmu *pmu)
{
    string_list names = pmu_cap_names(pmu);

    if (names.count)
        outbuf_text(&cli_stdout, "\nCaps:\n");
    array_each (name, &names) {
        AUTO_FREE char *value = sysfs_read(pmu->sysfs, "%s/caps/%s", pmu->name, *name);

        outbuf_line(&cli_stdout, "  %-24s %s", *name, value ?: "(unreadable)");
    }
    string_list_free(&names);
}

static char *event_notes(const struct pmu_event *event)
{
    char *notes = NULL;

    if (event->scale)
        text_join(&notes, ", ", "scale %s", event->scale);
    if (event->unit)
        text_join(&notes, ", ", "unit %s", event->unit);
    if (event->per_package)
        text_join(&notes, ", ", "per package");
    if (event->snapshot)
        text_join(&notes, ", ", "a current value, not a running total");
    array_each (parameter, &event->parameters)
        text_join(&notes, ", ", "needs %s", *parameter);
    return notes;
}

static void show_events(const struct pmu *pmu)
{
    pmu_event_list events = pmu_events(pmu);

    if (events.count)
        outbuf_text(&cli_stdout, "\nEvents:\n");
    array_each (event, &events) {
        AUTO_FREE char *notes = event_notes(event);

        outbuf_line(&cli_stdout, "  %-28s %s", event->name, event->terms);
        if (notes)
            outbuf_wrapped(&cli_stdout, 31, notes);
    }
    pmu_event_list_free(&events);
}

void list_details(const pmu_list *pmus, bool fold)
{
    for (size_t first = 0, count; first < pmus->count; first += count) {
        const struct pmu *pmu = pmus->items[first];

        count = list_count_siblings(pmus, first, fold);
        if (first)
            outbuf_text(&cli_stdout, "\n");
        show_identity(pmu);
        if (count > 1)
            outbuf_line(&cli_stdout, "  first of %zu, up to %s; --all shows each", count,
                        pmus->items[first + count - 1]->name);
        show_terms(pmu);
        show_caps(pmu);
        show_events(pmu);
    }
}
