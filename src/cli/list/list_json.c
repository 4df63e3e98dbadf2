/* auxcap list --json. */
#include "src/cli/list/list.h"

#include "pmu/family.h"
#include "src/util/json.h"

static void write_term(struct json *json, const struct event_config *defaults,
                       const struct format *format)
{
    const struct term_rule *rule = term_rule_find(defaults->pmu->family, format->name);
    struct term_domain domain = term_domain_of(defaults, format);
    AUTO_FREE char *valid = term_domain_text(&domain);

    json_open_object(json, NULL);
    json_string(json, "name", format->name);
    json_string(json, "format", format->spec);
    json_hex(json, "mask", format->mask);
    json_hex(json, "default", format_get(format, defaults->words));
    json_string(json, "valid", valid);
    json_string(json, "meaning", rule ? rule->meaning : NULL);
    json_string(json, "needs", domain.lack);
    json_open_object(json, "names");
    array_each (named, &domain.names) {
        if (term_domain_has(&domain, named->value))
            json_hex(json, named->name, named->value);
    }
    json_close_object(json);
    json_close_object(json);
    term_domain_free(&domain);
}

static void write_terms(struct json *json, const struct pmu *pmu)
{
    struct event_config defaults = list_default_config(pmu);

    json_hex(json, "default_config", defaults.words[0]);
    json_open_array(json, "terms");
    array_each (format, &defaults.formats)
        write_term(json, &defaults, format);
    json_close_array(json);
    event_config_free(&defaults);
}

static void write_caps(struct json *json, const struct pmu *pmu)
{
    string_list names = pmu_cap_names(pmu);

    json_open_object(json, "caps");
    array_each (name, &names) {
        AUTO_FREE char *value = sysfs_read(pmu->sysfs, "%s/caps/%s", pmu->name, *name);

        json_string(json, *name, value);
    }
    json_close_object(json);
    string_list_free(&names);
}

static void write_events(struct json *json, const struct pmu *pmu)
{
    pmu_event_list events = pmu_events(pmu);

    json_open_array(json, "events");
    array_each (event, &events) {
        json_open_object(json, NULL);
        json_string(json, "name", event->name);
        json_string(json, "terms", event->terms);
        json_string(json, "scale", event->scale);
        json_string(json, "unit", event->unit);
        json_bool(json, "per_package", event->per_package);
        json_bool(json, "snapshot", event->snapshot);
        json_open_array(json, "parameters");
        array_each (parameter, &event->parameters)
            json_string(json, NULL, *parameter);
        json_close_array(json);
        json_close_object(json);
    }
    json_close_array(json);
    pmu_event_list_free(&events);
}

static void write_pmu(struct json *json, const struct pmu *pmu, bool with_details)
{
    AUTO_FREE char *cpus = list_cpus_text(pmu);
    AUTO_FREE char *alias = pmu_read(pmu, "alias");

    json_open_object(json, NULL);
    json_string(json, "name", pmu->name);
    if (pmu->has_type)
        json_number(json, "type", pmu->type);
    else
        json_string(json, "type", NULL);
    json_bool(json, "core", pmu->core);
    json_bool(json, "aux", pmu->aux);
    json_string(json, "family", pmu->family ? pmu->family->name : NULL);
    json_string(json, "alias", alias);
    json_string(json, "cpus", pmu->cpus_source == PMU_HAS_CPUS ? cpus : NULL);
    json_string(json, "cpumask", pmu->cpus_source == PMU_HAS_CPUMASK ? cpus : NULL);
    if (with_details) {
        write_terms(json, pmu);
        write_caps(json, pmu);
        write_events(json, pmu);
    }
    json_close_object(json);
}

static void write_group(struct json *json, const pmu_list *pmus, bool built_in, bool with_details)
{
    json_open_array(json, built_in ? "sources" : "pmus");
    array_each (pmu, pmus) {
        if (built_in == ((*pmu)->family && (*pmu)->family->builtin_files))
            write_pmu(json, *pmu, with_details);
    }
    json_close_array(json);
}

void list_json(const pmu_list *pmus, bool with_details)
{
    struct json json = json_document(&cli_stdout);

    write_group(&json, pmus, false, with_details);
    write_group(&json, pmus, true, with_details);
    json_close_object(&json);
}
