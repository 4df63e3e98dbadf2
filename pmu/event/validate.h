/* The validator: from the user's settings to a trace config that the driver accepts. */
#pragma once

#include "pmu/event/apply_terms.h"
#include "pmu/family.h"

/* Applies the family's defaults and then `settings`, and checks every rule of the family. */
void validate_trace(struct event_config *config, const setting_list *settings,
                    const struct trace_context *context, struct problems *problems);

/* Warns of unknown term names in a trace section that this machine does not use. */
void validate_term_names(const struct family *family, const setting_list *settings,
                         struct problems *problems);

/* The rest are helpers for a family's check(). */

/* The bits of a config word that belong to no term and are set. */
uint64_t validate_stray_bits(const struct event_config *config, unsigned word);

/* Warns of stray bits in the words from `first_word` on. */
void validate_warn_of_stray_bits(const struct event_config *config, unsigned first_word,
                                 struct problems *problems);

/* Warns if the user set `term` while `needs` is 0. */
void validate_warn_if_unused(const struct event_config *config, const char *term, const char *needs,
                             struct problems *problems);

/* Reports a term that has no default and was not given, or that is 0 and may not be. */
void validate_require_term(const struct event_config *config, const char *term,
                           struct problems *problems);
