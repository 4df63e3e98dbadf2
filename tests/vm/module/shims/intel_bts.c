/* Linux's BTS driver, with as much of the x86 PMU code as it needs. */
#include "x86_events.h"

#define boot_cpu_has(feature) ((feature) == X86_FEATURE_DTES64 || (feature) == X86_FEATURE_BTS)

struct bts_ctx;

/* The driver's per-CPU data is page-aligned, and does not fit a module's per-CPU area. */
#undef DECLARE_PER_CPU
#undef DEFINE_PER_CPU
#undef alloc_percpu
#undef per_cpu
#undef this_cpu_ptr
#undef __this_cpu_read
#define DECLARE_PER_CPU(type, name) extern DEFINE_PER_CPU(type, name)
#define DEFINE_PER_CPU(type, name) typeof(type) name[GUEST_CPUS]
#define per_cpu(name, cpu) name[cpu]
#define alloc_percpu(type) ((type __percpu *)(ulong)kcalloc(GUEST_CPUS, sizeof(type), GFP_KERNEL))
#define this_cpu_ptr(array)                               \
    (_Generic(array, struct bts_ctx __percpu *            \
              : (struct bts_ctx *)(ulong)(array), default \
              : *(array)) +                               \
     raw_smp_processor_id())
#define __this_cpu_read(member) 0 /* for unused inline functions; it breaks smp_processor_id() */

#if LINUX_VERSION_CODE < KERNEL_VERSION(6, 12, 0)
/* This is an inline function there, and what it uses is not exported. */
#define perf_allow_kernel(attr)                                                                    \
    (*(int *)watch_kernel_symbol("sysctl_perf_event_paranoid") > 1 && !perfmon_capable() ? -EACCES \
                                                                                         : 0)
#endif

#include <arch/x86/events/intel/bts.c> // NOLINT(bugprone-suspicious-include)

struct x86_pmu x86_pmu = {.bts = 1};
struct cpu_hw_events cpu_hw_events[GUEST_CPUS];
static struct debug_store stores[GUEST_CPUS];

int x86_reserve_hardware(void)
{
    return 0;
}

void x86_release_hardware(void)
{
}

void intel_pmu_enable_bts(u64 config)
{
    bts_model_enable(&stores[raw_smp_processor_id()], config & ARCH_PERFMON_EVENTSEL_INT);
}

void intel_pmu_disable_bts(void)
{
    bts_model_disable();
}

static void handle_pmi(void)
{
    intel_bts_disable_local();
    intel_bts_interrupt();
    intel_bts_enable_local();
}

static int __init shim_init(void)
{
    for (int cpu = 0; cpu < GUEST_CPUS; cpu++)
        cpu_hw_events[cpu].ds = &stores[cpu];
    bts_model_connect(handle_pmi);
    return bts_init();
}

module_init(shim_init);
