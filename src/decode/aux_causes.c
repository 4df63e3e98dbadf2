/* The meanings that the perf core gives to the flags of an AUX record. */
#include "src/decode/aux_causes.h"

#include "pmu/base/perf_abi.h"

const struct aux_cause aux_common_causes[] = {
    {PERF_AUX_FLAG_TRUNCATED, AUX_BEFORE_ANY_DATA, AUX_GAP_AFTER, "driver_failed",
     "the driver failed to start", "Another tracer may hold the device; see dmesg"},
    {PERF_AUX_FLAG_TRUNCATED, AUX_ALWAYS, AUX_GAP_AFTER, "buffer_full", "a trace buffer was full",
     "Raise aux_size (-m ,SIZE), or trace less"},
    {PERF_AUX_FLAG_PARTIAL, AUX_ALWAYS, AUX_LOSS_WITHIN, "partial",
     "the driver reported incomplete data", "See dmesg"},
    {PERF_AUX_FLAG_COLLISION, AUX_ALWAYS, AUX_LOSS_WITHIN, "collisions",
     "the driver reported a collision", "See dmesg"},
    {0},
};
