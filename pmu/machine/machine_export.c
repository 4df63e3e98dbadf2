/* Copies the host properties and the PMUs' sysfs files into the lines of a machine file. */
#include "pmu/machine/machine_export.h"

#include "pmu/base/text.h"
#include "pmu/family.h"
#include "pmu/machine/host.h"

#include <fnmatch.h>

/* Only known files are read, because reading some other sysfs files affects the hardware. */
static const char *const common_files[] = {
    "type",   "cpus",     "cpumask",  "alias", "identifier", "nr_addr_filters",
    "caps/*", "format/*", "events/*", NULL,
};

static void add_lines(string_list *lines, const char *path, char *content)
{
    for (char *rest = content, *line; (line = strsep(&rest, "\n"));)
        *array_push(lines) = xasprintf("%s:%s", path, line);
    free(content);
}

/* The paths one level below `parents` whose last part fits `pattern`. Frees `parents`. */
static string_list descend(const struct sysfs *sysfs, string_list parents, const char *pattern)
{
    string_list paths = {0};

    array_each (parent, &parents) {
        string_list names = sysfs_list(sysfs, "%s", *parent);

        array_each (name, &names) {
            if (fnmatch(pattern, *name, 0) == 0)
                *array_push(&paths) = xasprintf("%s/%s", *parent, *name);
        }
        string_list_free(&names);
    }
    string_list_free(&parents);
    return paths;
}

static void add_files(string_list *lines, const struct pmu *pmu, const char *const *patterns)
{
    for (; patterns && *patterns; patterns++) {
        AUTO_FREE char *pattern = xstrdup(*patterns);
        string_list paths = {0};

        *array_push(&paths) = xstrdup(pmu->name);
        for (char *rest = pattern, *part; (part = strsep(&rest, "/"));)
            paths = descend(pmu->sysfs, paths, part);
        array_each (path, &paths)
            add_lines(lines, *path, sysfs_read(pmu->sysfs, "%s", *path));
        string_list_free(&paths);
    }
}

string_list machine_export(struct machine *machine)
{
    pmu_list pmus = machine_pmus(machine);
    string_list lines = {0};

    *array_push(&lines) =
        xstrdup("# A machine file for \"auxcap list --machine\" and \"auxcap check --machine\".");
    for (enum host_property property = 0; property < HOST_PROPERTY_COUNT; property++)
        add_lines(&lines, host_property_path(property),
                  host_property_read(machine_sysfs(machine), property));
    array_each (pmu, &pmus) {
        add_files(&lines, *pmu, common_files);
        if ((*pmu)->family)
            add_files(&lines, *pmu, (*pmu)->family->files);
    }
    free(pmus.items);
    return lines;
}
