/* The validator: from the user's settings to a trace config that the driver accepts. */
#pragma once

#include "pmu/event/apply_terms.h"
#include "pmu/family.h"

/* The family's defaults, then `settings`, then every rule of the family. */
void validate_trace(struct event_config *config, const setting_list *settings,
                    const struct trace_context *context, struct problems *problems);

/* For a trace section that goes unused on this machine: warns of names the family never has. */
void check_term_names(const struct family *family, const setting_list *settings,
                      struct problems *problems);

/* For a family's check(). */

/* The bits of a config word that belong to no term and are set. */
uint64_t stray_bits(const struct event_config *config, unsigned word);

/* Warns of stray bits in the words from `first_word` on. */
void warn_of_stray_bits(const struct event_config *config, unsigned first_word,
                        struct problems *problems);

/* Warns if the user set `term` while `needs` is 0. */
void warn_if_idle(const struct event_config *config, const char *term, const char *needs,
                  struct problems *problems);

/* Reports a term that has no default and was not given, or that is 0 and may not be. */
void require_term(const struct event_config *config, const char *term, struct problems *problems);
