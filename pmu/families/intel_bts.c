/* Intel Branch Trace Store: a record for each taken branch. It has no terms. */
#include "pmu/base/number.h"
#include "pmu/event/validate.h"
#include "pmu/families/why_missing.h"

static void check(struct event_config *config, const struct trace_context *context,
                  struct problems *problems)
{
    config->needs_contiguous_aux = context->mode != MODE_FULL;
    validate_warn_of_stray_bits(config, 0, problems);
}

static void write_info(const struct trace_run *run, word_list *words)
{
    const uint64_t info[] = {run->config->pmu->type, run->clock.shift,
                             run->clock.mult,        run->clock.zero,
                             run->clock.usable,      run->context.mode == MODE_SNAPSHOT};

    word_list_add(words, info, COUNT_OF(info));
}

static char *why_missing(const struct sysfs *sysfs)
{
    return why_missing_on_x86(sysfs, "bts", true);
}

const struct family intel_bts_family = {
    .name = "intel_bts",
    .title = "Intel Branch Trace Store",
    .pmu_pattern = "intel_bts",
    .auxtrace_type = 2,
    .caps.target = TRACES_THREADS,
    .caps.needs_perfmon = true, /* records can hold kernel addresses in any scope */
    .caps.uses_tsc = true,
    .caps.min_aux_size = 8 * KIB,
    .caps.snapshots = &(const struct snapshot_rule){0},
    .caps.record_size = 24,
    .map_hint = "For snapshots, the buffer must be physically contiguous",
    .ops.why_missing = why_missing,
    .ops.check = check,
    .ops.write_info = write_info,
};
