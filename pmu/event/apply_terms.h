/* From the user's settings to config words. */
#pragma once

#include "pmu/event/term.h"

/* Applies the settings to the config. An invalid setting is reported and skipped. */
void terms_apply(struct event_config *config, const setting_list *given, struct problems *problems);

/* Returns a copy of the settings in which each list that was split at commas is joined again. */
setting_list terms_join_lists(const struct event_config *config, const setting_list *settings);

/* Reports the term's value as invalid and lists the valid ones. */
void term_report_invalid(const struct event_config *config, const char *term,
                         struct problems *problems);
