/* Linux's Intel PT driver, on the model's MSRs and CPUID. */
#include "x86_events.h"

static struct cpuinfo_x86 cpu_data;
static typeof(perf_output_copy_aux) *copy_aux;

static void describe_cpu(void)
{
    cpu_data = boot_cpu_data;
    cpu_data.cpuid_level = 0x15;
    cpu_data.x86_model = pt_model_cpu_model();
}

#undef rdmsrl
#undef rdmsrl_safe_on_cpu
#undef wrmsrl
#define rdmsrl(msr, value) ((value) = pt_model_read_msr(msr))
#define rdmsrl_safe_on_cpu(cpu, msr, value) (*(value) = pt_model_read_msr(msr), 0)
#define wrmsrl pt_model_write_msr

/* Their names from Linux 6.16 on. */
#undef rdmsrq
#define rdmsrq rdmsrl
#define rdmsrq_safe_on_cpu rdmsrl_safe_on_cpu
#define wrmsrq wrmsrl

#define cpuid(leaf, ...) pt_model_cpuid(leaf, 0, __VA_ARGS__)
#define cpuid_count pt_model_cpuid
#define boot_cpu_data cpu_data
#define boot_cpu_has(feature) ((feature) == X86_FEATURE_INTEL_PT)
#define perf_output_copy_aux copy_aux

#include <arch/x86/events/intel/pt.c> // NOLINT(bugprone-suspicious-include)

static int __init shim_init(void)
{
    describe_cpu();
    copy_aux = watch_kernel_symbol("perf_output_copy_aux");
    pt_model_connect(intel_pt_interrupt);
    return pt_init();
}

module_init(shim_init);
