/* One PMU. Its name, type and CPUs are loaded at once; its other files are read on demand. */
#pragma once

#include "pmu/base/cpuset.h"
#include "pmu/machine/format.h"
#include "pmu/machine/pmu_name.h"
#include "pmu/machine/sysfs.h"

enum pmu_cpus {
    PMU_ON_ALL_CPUS, /* the PMU has no "cpus" or "cpumask" file */
    PMU_HAS_CPUS,    /* the CPUs that a core PMU covers, or that have a trace unit */
    PMU_HAS_CPUMASK, /* "cpumask": the CPUs on which to open the PMU's events */
};

struct pmu {
    const struct sysfs *sysfs;
    const char *name;
    const struct pmu_name *sort_name;
    const struct family *family; /* NULL unless auxcap records its trace */
    uint32_t type;
    bool has_type; /* false, with type 0, if a pasted listing has only format or caps files */
    bool core;
    bool aux;
    enum pmu_cpus cpus_source;
    struct cpuset cpus;
};

typedef ARRAY_OF(const struct pmu *) pmu_list;

/* A file in events/, with the files that describe it. */
struct pmu_event {
    char *name;
    char *terms;
    char *scale; /* may be NULL */
    char *unit;  /* may be NULL */
    bool per_package;
    bool snapshot;
    string_list parameters; /* terms that the user must give */
};

typedef ARRAY_OF(struct pmu_event) pmu_event_list;

/* NULL if the directory is not a PMU's. Borrows both arguments; free() releases the result. */
struct pmu *pmu_load(const struct sysfs *sysfs, const struct pmu_name *name);

/* A file below the PMU's directory, for the caller to free, or NULL. */
char *pmu_read(const struct pmu *pmu, const char *path);

/* False if the file is absent or holds something else. */
bool pmu_read_number(const struct pmu *pmu, const char *path, uint64_t *value);
bool pmu_read_hex(const struct pmu *pmu, const char *path, uint64_t *value);

/* Each list is sorted by name, and the caller frees it. */
format_list pmu_formats(const struct pmu *pmu);
string_list pmu_cap_names(const struct pmu *pmu);
string_list pmu_event_names(const struct pmu *pmu);
pmu_event_list pmu_events(const struct pmu *pmu);
void pmu_event_list_free(pmu_event_list *events);

/* The terms of the named event, for the caller to free, or NULL. */
char *pmu_event_terms(const struct pmu *pmu, const char *name);
