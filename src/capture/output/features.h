/* What a recording says about its host. */
#pragma once

#include "src/perfdata/writer.h"
#include "src/plan/plan.h"

/* Fills in the feature sections that describe this machine and this command line. */
void features_put_sections(struct feature_sections *sections, const struct plan *plan,
                           char *const argv[]);

/* The CPUID section has room for one model of core, so each traced Arm CPU gets an annotation. */
void features_put_midrs(struct buffer *records, const struct plan *plan, uint64_t event_id);
