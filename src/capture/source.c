/* Chooses the source that records a plan. */
#include "src/capture/source.h"

#include "src/capture/perf/source.h"
#include "src/capture/soft/source.h"

const struct source *source_for_plan(const struct plan *plan)
{
    return plan_uses_perf_events(plan) ? &perf_source : &soft_source;
}
