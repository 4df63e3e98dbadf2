/*
 * Addresses of code are first counted by process alone, which is fast and usually enough. If an
 * address had different code at different times, or in the processes that shared a CPU, they are
 * counted again, each under the mapping that was in effect when the address ran.
 */
#pragma once

#include "src/report/summary/samples.h"
#include "src/report/summary/stats.h"

/* These set `by_mapping`. */
void recount_trace(struct recording *recording, struct summary_stats *stats);
void recount_samples(struct recording *recording, struct sample_stats *samples);

/* `tag` is that of a counted address. Its kind depends on the counts' `by_mapping`. */
struct maps_result recount_find(const struct maps *maps, bool by_mapping, uint32_t tag,
                                uint64_t address);
