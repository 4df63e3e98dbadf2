#include "pmu/machine/machine.h"

#include "pmu/base/number.h"
#include "pmu/base/text.h"
#include "pmu/family.h"

#include <fnmatch.h>

struct slot {
    bool loaded;
    struct pmu *pmu; /* stays NULL for a directory that is no PMU */
};

/* A source that auxcap brings itself. */
struct source {
    struct sysfs *sysfs;
    struct pmu_name name;
    struct pmu *pmu;
};

struct machine {
    ARRAY_OF(struct source *) sources; /* loaded when first needed */
    bool sources_loaded;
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

struct machine *machine_open(const char *path, struct problems *problems)
{
    struct sysfs *sysfs = sysfs_open(path, problems);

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
    if (!path || has_any_pmu(machine))
        return machine;

    fail(problems, path,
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
    array_each (source, &machine->sources) {
        free((*source)->pmu);
        free((*source)->name.text);
        sysfs_close((*source)->sysfs);
        free(*source);
    }
    free(machine->sources.items);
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
    return text_or(machine->path, "this machine");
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

static void load_sources(struct machine *machine)
{
    machine->sources_loaded = true;
    for (const struct family *const *family = families; *family; family++) {
        if (!(*family)->builtin_files || (*family)->find_obstacle(machine))
            continue;

        struct source *source = xcalloc(1, sizeof *source);
        source->sysfs = sysfs_open_builtin((*family)->builtin_files);
        source->name = (struct pmu_name){xstrdup((*family)->name), strlen((*family)->name)};
        source->pmu = pmu_load(source->sysfs, &source->name);
        *array_push(&machine->sources) = source;
    }
}

pmu_list machine_sources(struct machine *machine, const char *name)
{
    pmu_list pmus = {0};

    if (!machine->sources_loaded)
        load_sources(machine);
    array_each (source, &machine->sources) {
        if (!name || same_name((*source)->name.text, name))
            *array_push(&pmus) = (*source)->pmu;
    }
    return pmus;
}

static bool names_source(const char *name)
{
    return family_of(name) && family_of(name)->builtin_files;
}

static const char *without_prefix(const char *name)
{
    return text_or(text_after(name, "uncore_"), text_or(text_after(name, "cpu_"), name));
}

static bool has_name(struct machine *machine, size_t index, const char *wanted)
{
    return same_name(machine->names.items[index].text, wanted);
}

static bool has_short_name(struct machine *machine, size_t index, const char *wanted)
{
    return same_name(without_prefix(machine->names.items[index].text), wanted);
}

static bool has_trace_name(struct machine *machine, size_t index, const char *wanted)
{
    const struct family *family = family_of(machine->names.items[index].text);

    return has_name(machine, index, wanted) || (family && same_name(family->name, wanted));
}

static bool has_stem(struct machine *machine, size_t index, const char *wanted)
{
    const struct pmu_name *name = &machine->names.items[index];
    AUTO_FREE char *stem = xstrndup(name->text, name->stem_length);

    return same_name(stem, wanted) || same_name(without_prefix(stem), wanted);
}

/* Where the core PMUs have names of their own, "cpu" means them all. */
static bool stands_for_cpu(struct machine *machine, size_t index, const char *wanted)
{
    return same_name(wanted, "cpu") && is_core(machine, index, NULL);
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

    return alias && (same_name(alias, wanted) || same_name(without_prefix(alias), wanted));
}

static bool has_type(struct machine *machine, size_t index, const char *wanted)
{
    uint64_t type;

    return parse_number(wanted, &type) && pmu_at(machine, index) &&
           pmu_at(machine, index)->type == type;
}

pmu_list machine_find(struct machine *machine, const char *name)
{
    static matcher *const in_order[] = {has_trace_name, has_short_name, has_stem, stands_for_cpu,
                                        fits_pattern,   has_alias,      has_type};
    pmu_list found = names_source(name) ? machine_sources(machine, name) : (pmu_list){0};

    for (size_t i = 0; i < COUNT_OF(in_order) && !found.count; i++)
        collect(machine, in_order[i], name, &found);
    return found;
}

pmu_list machine_find_trace(struct machine *machine, const char *name)
{
    pmu_list found = {0};

    if (names_source(name))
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
