/* From the user's settings to config words. */
#pragma once

#include "pmu/event/term.h"

/* Lays the settings over the config. A setting that has a problem is reported and left out. */
void apply_settings(struct event_config *config, const setting_list *given,
                    struct problems *problems);

/* A copy in which the items of a list, split at its commas, are one value again. */
setting_list join_lists(const struct event_config *config, const setting_list *settings);

/* Reports the term's value as invalid and lists the valid ones. */
void report_invalid_term(const struct event_config *config, const char *term,
                         struct problems *problems);

/* Whether every event has this term: period, freq, name, aux-action, or a config word. */
bool is_builtin_term(const char *name);
