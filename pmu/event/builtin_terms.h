/* The terms that perf defines for every event, as opposed to those in a PMU's format directory. */
#pragma once

#include "pmu/base/suggest.h"
#include "pmu/event/event_config.h"

/* True also for a term of perf's that auxcap does not support. */
bool builtin_term_exists(const char *name);

/* Applies a setting for which builtin_term_exists() holds. */
void builtin_term_apply(struct event_config *config, const struct setting *setting,
                        struct problems *problems);

void builtin_terms_offer_names(struct suggestion *suggestion);
