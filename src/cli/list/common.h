/* Helpers that the text and JSON forms of `auxcap list` share. */
#pragma once

#include "pmu/event/event_config.h"

/* Counts the numbered PMUs, from index `first` on, that are folded into one row. */
size_t list_count_siblings(const pmu_list *pmus, size_t first, bool fold);

/* Returns the PMU's CPU list, or "all". The caller frees the result. */
char *list_cpus_text(const struct pmu *pmu);
char *list_type_text(const struct pmu *pmu);

/* The config that `record` uses if the user sets no term. Free it with event_config_free(). */
struct event_config list_default_config(const struct pmu *pmu);
