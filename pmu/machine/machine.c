/* Opens a machine, loads its PMUs on demand, and finds PMUs by name. */
#include "pmu/machine/machine.h"

#include "pmu/base/number.h"
#include "pmu/base/text.h"
#include "pmu/family.h"
#include "pmu/machine/host.h"

#include <fnmatch.h>

struct slot {
    bool loaded;
    struct pmu *pmu; /* stays NULL if the directory is not a PMU */
};

/* A PMU that auxcap implements itself, such as soft_pt. */
struct builtin_pmu {
    struct sysfs *sysfs;
    struct pmu_name name;
    struct pmu *pmu;
};

struct machine {
    ARRAY_OF(struct builtin_pmu *) builtins; /* loaded when first needed */
    bool builtins_loaded;
    const char *path;
    struct sysfs *sysfs;
    ARRAY_OF(struct pmu_name) names;
    struct slot *slots; /* one for each name */
};

typedef bool matcher(struct machine *machine, size_t index, const char *wanted);

static const struct pmu *pmu_at(struct machine *machine, size_t index)
{
    struct slot *slot = &machine->slots[index];

    if (!slot->loaded)
        *slot = (struct slot){true, pmu_load(machine->sysfs, &machine->names.items[index])};
    return slot->pmu;
}

static bool has_any_pmu(struct machine *machine)
{
    for (size_t i = 0; i < machine->names.count; i++) {
        if (pmu_at(machine, i))
            return true;
    }
    return false;
}

static void warn_of_missing_types(struct machine *machine, struct problems *problems)
{
    for (size_t i = 0; i < machine->names.count; i++) {
        const struct pmu *pmu = pmu_at(machine, i);

        if (!pmu || pmu->has_type)
            continue;

        string_list caps = pmu_cap_names(pmu);
        problem_warning(problems, IN_FILE(machine->path), NULL,
                        "%s/type%s missing, so the PMU's type%s unknown. For a complete listing, "
                        "run \"auxcap list --export\" on that machine",
                        pmu->name, caps.count ? " is" : " and its caps are",
                        caps.count ? " is" : " and valid values are");
        string_list_free(&caps);
    }
}

static bool path_matches(const char *pattern, const char *path)
{
    return fnmatch(pattern, path, FNM_PATHNAME) == 0;
}

/* The machine_file_check for a file that the user names. */
static const char *check_line(const char *path, const char *content)
{
    struct cpuset cpus;
    uint64_t number;

    if (path_matches("*/type", path))
        return number_parse(content, &number) && number <= UINT32_MAX
                   ? NULL
                   : "a number from 0 to 4294967295";
    if (path_matches("intel_pt/caps/*", path) || path_matches("arm_spe*/caps/*", path))
        return number_parse_hex(content, &number) ? NULL : "a number without a sign";
    if (path_matches("*/cpus", path) && *content)
        return cpuset_parse(content, &cpus) ? NULL : "a list of CPUs, such as 0-3,8";
    return host_line_is_valid(path, content)
               ? NULL
               : "a value of the kind that \"auxcap list --export\" writes";
}

struct machine *machine_open(const char *path, struct problems *problems)
{
    struct sysfs *sysfs = sysfs_open(path, check_line, problems);

    if (!sysfs)
        return NULL;

    struct machine *machine = xcalloc(1, sizeof *machine);
    string_list names = sysfs_list(sysfs, "%s", "");

    machine->path = path;
    machine->sysfs = sysfs;
    array_each (name, &names)
        array_push(&machine->names)->text = *name;
    free(names.items);
    pmu_names_sort(machine->names.items, machine->names.count);
    machine->slots = xcalloc(machine->names.count, sizeof *machine->slots);
    if (sysfs_is_machine_file(sysfs))
        warn_of_missing_types(machine, problems);
    if (!path || has_any_pmu(machine))
        return machine;

    problem_fail(
        problems, path,
        "no PMU is described here. Give the output of \"auxcap list --export\", or a copy of %s",
        SYSFS_DEVICES);
    machine_close(machine);
    return NULL;
}

void machine_close(struct machine *machine)
{
    if (!machine)
        return;
    for (size_t i = 0; i < machine->names.count; i++) {
        free(machine->slots[i].pmu);
        free(machine->names.items[i].text);
    }
    array_each (builtin, &machine->builtins) {
        free((*builtin)->pmu);
        free((*builtin)->name.text);
        sysfs_close((*builtin)->sysfs);
        free(*builtin);
    }
    free(machine->builtins.items);
    free(machine->slots);
    free(machine->names.items);
    sysfs_close(machine->sysfs);
    free(machine);
}

const struct sysfs *machine_sysfs(const struct machine *machine)
{
    return machine->sysfs;
}

const char *machine_name(const struct machine *machine)
{
    return machine->path ?: "this machine";
}

static void collect(struct machine *machine, matcher *matches, const char *wanted, pmu_list *found)
{
    for (size_t i = 0; i < machine->names.count; i++) {
        if (matches(machine, i, wanted) && pmu_at(machine, i))
            *array_push(found) = pmu_at(machine, i);
    }
}

static bool is_core(struct machine *machine, size_t index, const char *unused)
{
    const struct pmu *pmu = pmu_at(machine, index);

    (void)unused;
    return pmu && pmu->core;
}

static bool is_not_core(struct machine *machine, size_t index, const char *unused)
{
    return !is_core(machine, index, unused);
}

pmu_list machine_core_pmus(struct machine *machine)
{
    pmu_list pmus = {0};

    collect(machine, is_core, NULL, &pmus);
    return pmus;
}

pmu_list machine_pmus(struct machine *machine)
{
    pmu_list pmus = machine_core_pmus(machine);

    collect(machine, is_not_core, NULL, &pmus);
    return pmus;
}

static void load_builtins(struct machine *machine)
{
    machine->builtins_loaded = true;
    for (const struct family *const *family = families; *family; family++) {
        if (!(*family)->builtin_files || (*family)->ops.why_unsupported(machine))
            continue;

        struct builtin_pmu *builtin = xcalloc(1, sizeof *builtin);
        builtin->sysfs = sysfs_open_builtin((*family)->builtin_files);
        builtin->name = (struct pmu_name){xstrdup((*family)->name), strlen((*family)->name)};
        builtin->pmu = pmu_load(builtin->sysfs, &builtin->name);
        *array_push(&machine->builtins) = builtin;
    }
}

pmu_list machine_sources(struct machine *machine, const char *name)
{
    pmu_list pmus = {0};

    if (!machine->builtins_loaded)
        load_builtins(machine);
    array_each (builtin, &machine->builtins) {
        if (!name || text_same_name((*builtin)->name.text, name))
            *array_push(&pmus) = (*builtin)->pmu;
    }
    return pmus;
}

static bool names_builtin(const char *name)
{
    return family_of(name) && family_of(name)->builtin_files;
}

static const char *without_prefix(const char *name)
{
    return startswith(name, "uncore_") ?: startswith(name, "cpu_") ?: name;
}

static bool has_name(struct machine *machine, size_t index, const char *wanted)
{
    return text_same_name(machine->names.items[index].text, wanted);
}

static bool has_short_name(struct machine *machine, size_t index, const char *wanted)
{
    return text_same_name(without_prefix(machine->names.items[index].text), wanted);
}

static bool has_trace_name(struct machine *machine, size_t index, const char *wanted)
{
    const struct family *family = family_of(machine->names.items[index].text);

    return has_name(machine, index, wanted) || (family && text_same_name(family->name, wanted));
}

static bool has_stem(struct machine *machine, size_t index, const char *wanted)
{
    const struct pmu_name *name = &machine->names.items[index];
    AUTO_FREE char *stem = xstrndup(name->text, name->stem_length);

    return text_same_name(stem, wanted) || text_same_name(without_prefix(stem), wanted);
}

/* Where the core PMUs have names of their own, "cpu" means them all. */
static bool stands_for_cpu(struct machine *machine, size_t index, const char *wanted)
{
    return text_same_name(wanted, "cpu") && is_core(machine, index, NULL);
}

static bool fits_pattern(struct machine *machine, size_t index, const char *wanted)
{
    const char *name = machine->names.items[index].text;

    return fnmatch(wanted, name, 0) == 0 || fnmatch(wanted, without_prefix(name), 0) == 0;
}

static bool has_alias(struct machine *machine, size_t index, const char *wanted)
{
    AUTO_FREE char *alias =
        sysfs_read(machine->sysfs, "%s/alias", machine->names.items[index].text);

    return alias &&
           (text_same_name(alias, wanted) || text_same_name(without_prefix(alias), wanted));
}

static bool has_type(struct machine *machine, size_t index, const char *wanted)
{
    uint64_t type;

    return number_parse(wanted, &type) && pmu_at(machine, index) &&
           pmu_at(machine, index)->has_type && pmu_at(machine, index)->type == type;
}

pmu_list machine_find(struct machine *machine, const char *name)
{
    static matcher *const in_order[] = {has_trace_name, has_short_name, has_stem, stands_for_cpu,
                                        fits_pattern,   has_alias,      has_type};
    pmu_list found = names_builtin(name) ? machine_sources(machine, name) : (pmu_list){0};

    for (size_t i = 0; i < COUNT_OF(in_order) && !found.count; i++)
        collect(machine, in_order[i], name, &found);
    return found;
}

pmu_list machine_find_trace(struct machine *machine, const char *name)
{
    pmu_list found = {0};

    if (names_builtin(name))
        return machine_sources(machine, name);
    collect(machine, has_trace_name, name, &found);
    return found;
}

void machine_offer_names(const struct machine *machine, struct suggestion *suggestion)
{
    array_each (name, &machine->names) {
        AUTO_FREE char *stem = xstrndup(name->text, name->stem_length);

        suggestion_offer(suggestion, stem);
        suggestion_offer(suggestion, name->text);
    }
}
