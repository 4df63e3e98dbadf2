/* The system registers and per-CPU interrupts that Arm's trace drivers use. */
#include "arm64.h"

#include <linux/module.h>
#include <linux/platform_device.h>

/* The registers of SPE and TRBE have CRn 9, and differ in CRm and op2. */
static u64 registers[GUEST_CPUS][16][8];

static struct {
    irq_handler_t handler;
    void __percpu *context;
} irqs[IRQ_COUNT];

u64 *arm_sysreg(u32 id)
{
    WARN(sys_reg_CRn(id) != 9, "the model has no system register %#x", id);
    return &registers[raw_smp_processor_id()][sys_reg_CRm(id)][sys_reg_Op2(id)];
}

static bool is_trace_unit(u32 id)
{
    return sys_reg_Op0(id) == 2 && sys_reg_Op1(id) == 1;
}

static u32 trace_unit_offset(u32 id)
{
    return 4 * (sys_reg_CRn(id) << 7 | sys_reg_Op2(id) << 4 | sys_reg_CRm(id));
}

u64 arm_model_read_sysreg(u32 id)
{
    switch (id) {
    case SYS_ID_AA64DFR0_EL1:
        return (u64)settings.spe_version << ID_AA64DFR0_EL1_PMSVer_SHIFT |
               BIT_ULL(ID_AA64DFR0_EL1_TraceVer_SHIFT) | BIT_ULL(ID_AA64DFR0_EL1_TraceBuffer_SHIFT);
    case SYS_PMBIDR_EL1:
        return 6; /* aligned to 64 bytes */
    case SYS_PMSIDR_EL1:
        /*
         * All filters, records of 64 bytes, and a least period of 1024 on CPU 0 and 256 on CPU 1.
         */
        return 0x2600f | (raw_smp_processor_id() ? 0 : 0x400) |
               (settings.spe_version >= 3 ? PMSIDR_EL1_FnE : 0);
    case SYS_TRBIDR_EL1:
        return 0x26; /* aligned to 64 bytes */
    case SYS_TRFCR_EL1:
        return 0;
    default:
        return is_trace_unit(id) ? etm_read(trace_unit_offset(id)) : *arm_sysreg(id);
    }
}
EXPORT_SYMBOL_GPL(arm_model_read_sysreg);

void arm_model_write_sysreg(u32 id, u64 value)
{
    if (is_trace_unit(id))
        etm_write(trace_unit_offset(id), value);
    else if (id != SYS_TRFCR_EL1)
        *arm_sysreg(id) = value;
    if (id == SYS_TRBLIMITR_EL1 && (value & TRBLIMITR_EL1_E))
        etm_request_sync();
}
EXPORT_SYMBOL_GPL(arm_model_write_sysreg);

/* The devices that have an interrupt are numbered by it. */
int arm_model_irq(const struct platform_device *device)
{
    return device->id;
}
EXPORT_SYMBOL_GPL(arm_model_irq);

int arm_model_irq_cpus(int irq, struct cpumask *cpus)
{
    cpumask_copy(cpus, irq == IRQ_TRBE ? cpu_possible_mask : cpumask_of(irq - IRQ_SPE_0));
    return 0;
}
EXPORT_SYMBOL_GPL(arm_model_irq_cpus);

int arm_model_connect(int irq, irq_handler_t handler, void __percpu *context)
{
    irqs[irq].handler = handler;
    irqs[irq].context = context;
    return 0;
}
EXPORT_SYMBOL_GPL(arm_model_connect);

void arm_raise_irq(int irq)
{
    irqs[irq].handler(irq, this_cpu_ptr(irqs[irq].context));
}
