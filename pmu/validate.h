/* The validator: from the user's settings to config words that the driver accepts. */
#pragma once

#include "pmu/family.h"

/* Lays `settings` over the config. A setting that has a problem is reported and left out. */
void apply_settings(struct event_config *config, const setting_list *settings,
                    struct problems *problems);

/* For a trace event: the family's defaults, then `settings`, then every rule of the family. */
void validate_trace(struct event_config *config, const setting_list *settings,
                    const struct trace_context *context, struct problems *problems);

/* For a trace section that goes unused on this machine: warns of names the family never has. */
void check_term_names(const struct family *family, const setting_list *settings,
                      struct problems *problems);

/* Reports the term's value as invalid and lists the valid ones. */
void report_invalid_term(const struct event_config *config, const char *term,
                         struct problems *problems);
