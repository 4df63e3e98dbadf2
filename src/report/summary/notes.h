/* The notes of a verdict: findings that are worth knowing, but are not losses. */
#pragma once

#include "src/report/summary/findings.h"
#include "src/report/summary/stats.h"
#include "src/trace/binaries.h"

void notes_add(finding_list *notes, const struct recording *recording,
               const struct summary_stats *stats, struct binaries *binaries);
