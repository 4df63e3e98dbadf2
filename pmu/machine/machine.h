/* A machine's PMUs. Opening it reads only their names; each is loaded when it is first needed. */
#pragma once

#include "pmu/base/suggest.h"
#include "pmu/machine/pmu.h"

struct machine;

/* `path` is as for sysfs_open(), and must outlive the machine. NULL on failure. */
struct machine *machine_open(const char *path, struct problems *problems);
void machine_close(struct machine *machine);

const struct sysfs *machine_sysfs(const struct machine *machine);

/* For messages: the path, or "this machine". */
const char *machine_name(const struct machine *machine);

/* The caller frees each list's items. The PMUs themselves live as long as the machine. */

/* All PMUs: core PMUs first, each group in name order. */
pmu_list machine_pmus(struct machine *machine);
pmu_list machine_core_pmus(struct machine *machine);

/*
 * The built-in PMUs that work on the machine. If `name` is not NULL, only the PMU with that name.
 */
pmu_list machine_sources(struct machine *machine, const char *name);

/*
 * The PMUs that a user means by `name`. The first of these that matches wins: a name, a family,
 * either of them without "uncore_" or "cpu_", a shell pattern, an alias, a type number.
 */
pmu_list machine_find(struct machine *machine, const char *name);

/* The PMUs of a trace family, or the PMU with that exact name. Reads no other PMU's files. */
pmu_list machine_find_trace(struct machine *machine, const char *name);

void machine_offer_names(const struct machine *machine, struct suggestion *suggestion);
