/* Intel Branch Trace Store: a record for each taken branch. It has no terms. */
#include "pmu/families/why_missing.h"
#include "pmu/base/number.h"
#include "pmu/event/validate.h"

static void check(struct event_config *config, const struct trace_context *context,
                  struct problems *problems)
{
    (void)context;
    warn_of_stray_bits(config, 0, problems);
}

static void write_info(const struct trace_run *run, word_list *words)
{
    const uint64_t info[] = {run->config->pmu->type, run->clock.shift,
                             run->clock.mult,        run->clock.zero,
                             run->clock.usable,      run->context.mode == MODE_SNAPSHOT};

    word_list_add(words, info, COUNT_OF(info));
}

static char *explain_absence(const struct sysfs *sysfs)
{
    return explain_absent_on_x86(sysfs, "bts", true);
}

const struct family intel_bts_family = {
    .name = "intel_bts",
    .title = "Intel Branch Trace Store",
    .pmu_pattern = "intel_bts",
    .auxtrace_type = 2,
    .target = TRACES_THREADS,
    .needs_perfmon = true, /* its records show kernel addresses whatever the scope */
    .min_aux_size = 8 * KIB,
    .snapshots = &(const struct snapshot_rule){0},
    .record_size = 24,
    .map_hint = "For snapshots it must be one contiguous block",
    .explain_absence = explain_absence,
    .check = check,
    .write_info = write_info,
};
