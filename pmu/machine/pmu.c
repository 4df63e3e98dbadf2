/* Reads one PMU's sysfs directory: its type, CPUs, formats, caps and events. */
#include "pmu/machine/pmu.h"

#include "pmu/base/number.h"
#include "pmu/base/text.h"
#include "pmu/family.h"

char *pmu_read(const struct pmu *pmu, const char *path)
{
    return sysfs_read(pmu->sysfs, "%s/%s", pmu->name, path);
}

bool pmu_read_number(const struct pmu *pmu, const char *path, uint64_t *value)
{
    AUTO_FREE char *text = pmu_read(pmu, path);

    return text && number_parse(text, value);
}

bool pmu_read_hex(const struct pmu *pmu, const char *path, uint64_t *value)
{
    AUTO_FREE char *text = pmu_read(pmu, path);

    return text && number_parse_hex(text, value);
}

static void load_cpus(struct pmu *pmu)
{
    AUTO_FREE char *cpus = pmu_read(pmu, "cpus");
    AUTO_FREE char *cpumask = pmu_read(pmu, "cpumask");

    pmu->core = cpus || streq(pmu->name, "cpu") || streq(pmu->name, "cpum_cf");
    if (cpumask && cpuset_parse(cpumask, &pmu->cpus))
        pmu->cpus_source = PMU_HAS_CPUMASK;
    else if (cpus ? cpuset_parse(cpus, &pmu->cpus)
                  : pmu->family && pmu->family->ops.find_cpus &&
                        pmu->family->ops.find_cpus(pmu, &pmu->cpus))
        pmu->cpus_source = PMU_HAS_CPUS;
}

static bool has_files_in(const struct pmu *pmu, const char *directory)
{
    string_list names = sysfs_list(pmu->sysfs, "%s/%s", pmu->name, directory);
    const bool any = names.count;

    string_list_free(&names);
    return any;
}

/* People paste only the files that they are asking about. */
static bool is_partial_listing(const struct pmu *pmu)
{
    return sysfs_is_machine_file(pmu->sysfs) &&
           (has_files_in(pmu, "format") || has_files_in(pmu, "caps"));
}

struct pmu *pmu_load(const struct sysfs *sysfs, const struct pmu_name *name)
{
    const struct pmu identity = {.sysfs = sysfs, .name = name->text, .sort_name = name};
    uint64_t type = 0;
    const bool has_type = pmu_read_number(&identity, "type", &type) && type <= UINT32_MAX;

    if (!has_type && !is_partial_listing(&identity))
        return NULL;

    struct pmu *pmu = xcalloc(1, sizeof *pmu);
    *pmu = identity;
    pmu->type = has_type ? (uint32_t)type : 0;
    pmu->has_type = has_type;
    pmu->family = family_of(pmu->name);
    pmu->aux = family_is_trace_name(pmu->name);
    load_cpus(pmu);
    return pmu;
}

format_list pmu_formats(const struct pmu *pmu)
{
    string_list names = sysfs_list(pmu->sysfs, "%s/format", pmu->name);
    format_list formats = {0};

    array_each (name, &names) {
        char *spec = sysfs_read(pmu->sysfs, "%s/format/%s", pmu->name, *name);

        if (!spec)
            continue;

        /* A format from a newer kernel is still listed. Only setting its term is an error. */
        struct format *format = array_push(&formats);
        *format = (struct format){.name = xstrdup(*name), .spec = spec};
        format_parse(format);
    }
    string_list_free(&names);
    return formats;
}

string_list pmu_cap_names(const struct pmu *pmu)
{
    return sysfs_list(pmu->sysfs, "%s/caps", pmu->name);
}

static bool describes_another_event(const char *name)
{
    return endswith(name, ".scale") || endswith(name, ".unit") || endswith(name, ".per-pkg") ||
           endswith(name, ".snapshot");
}

string_list pmu_event_names(const struct pmu *pmu)
{
    string_list files = sysfs_list(pmu->sysfs, "%s/events", pmu->name);
    string_list names = {0};

    array_each (file, &files) {
        if (!describes_another_event(*file))
            *array_push(&names) = xstrdup(*file);
    }
    string_list_free(&files);
    return names;
}

static char *read_event_file(const struct pmu *pmu, const char *name, const char *suffix)
{
    return sysfs_read(pmu->sysfs, "%s/events/%s%s", pmu->name, name, suffix);
}

static bool read_event_flag(const struct pmu *pmu, const char *name, const char *suffix)
{
    AUTO_FREE char *text = read_event_file(pmu, name, suffix);

    return text && !streq(text, "0");
}

static string_list find_parameters(const char *terms)
{
    AUTO_FREE char *copy = xstrdup(terms);
    string_list parameters = {0};

    for (char *rest = copy, *term; (term = strsep(&rest, ","));) {
        term = text_trim(term);
        if (endswith(term, "=?"))
            *array_push(&parameters) = xstrndup(term, strlen(term) - strlen("=?"));
    }
    return parameters;
}

pmu_event_list pmu_events(const struct pmu *pmu)
{
    string_list names = pmu_event_names(pmu);
    pmu_event_list events = {0};

    array_each (name, &names) {
        char *terms = read_event_file(pmu, *name, "");

        if (!terms)
            continue;
        *array_push(&events) = (struct pmu_event){
            .name = xstrdup(*name),
            .terms = terms,
            .scale = read_event_file(pmu, *name, ".scale"),
            .unit = read_event_file(pmu, *name, ".unit"),
            .per_package = read_event_flag(pmu, *name, ".per-pkg"),
            .snapshot = read_event_flag(pmu, *name, ".snapshot"),
            .parameters = find_parameters(terms),
        };
    }
    string_list_free(&names);
    return events;
}

void pmu_event_list_free(pmu_event_list *events)
{
    array_each (event, events) {
        free(event->name);
        free(event->terms);
        free(event->scale);
        free(event->unit);
        string_list_free(&event->parameters);
    }
    free(events->items);
    *events = (pmu_event_list){0};
}

char *pmu_event_terms(const struct pmu *pmu, const char *name)
{
    string_list names = pmu_event_names(pmu);
    char *terms = NULL;

    array_each (known, &names) {
        if (!terms && text_same_name(*known, name))
            terms = read_event_file(pmu, *known, "");
    }
    string_list_free(&names);
    return terms;
}
