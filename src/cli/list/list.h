/* The parts of `auxcap list`. */
#pragma once

#include "pmu/base/number.h"
#include "pmu/event/event_config.h"
#include "pmu/machine/machine.h"
#include "src/cli/cli.h"

void list_details(const pmu_list *pmus, bool fold);
void list_profiles(struct machine *machine, bool as_json);
void list_json(const pmu_list *pmus, bool with_details);

/* How many PMUs, from `first` on, are shown as one. */
size_t siblings_at(const pmu_list *pmus, size_t first, bool fold);

/* The caller frees the result. */
char *pmu_cpus_text(const struct pmu *pmu);

/* What `record` would use if the user set nothing. Free it with event_config_free(). */
struct event_config default_config(const struct pmu *pmu);
