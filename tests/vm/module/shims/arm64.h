/* Goes before each file of Linux's SPE and CoreSight drivers, and puts them on the models. */
#pragma once

#include <asm/virt.h>
#include <linux/acpi.h>
#include <linux/amba/bus.h>
#include <linux/coresight-pmu.h>
#include <linux/io.h>
#include <linux/irq.h>
#include <linux/perf/arm_pmu.h>
#include <linux/platform_device.h>

#include "perf.h"

#undef read_sysreg_s
#undef write_sysreg_s
#define read_sysreg_s(id) arm_model_read_sysreg(id)
#define write_sysreg_s(value, id) arm_model_write_sysreg(id, value)
#define arm64_kernel_unmapped_at_el0() false

#define platform_get_irq(device, index) arm_model_irq(device)
#define irq_is_percpu(irq) true
#define irq_get_percpu_devid_partition arm_model_irq_cpus
#define request_percpu_irq(irq, handler, name, context) arm_model_connect(irq, handler, context)
#define free_percpu_irq(irq, context) arm_model_connect(irq, NULL, NULL)
#define enable_percpu_irq(irq, type)
#define disable_percpu_irq(irq)

/* The TMCs are the only devices that have memory-mapped registers. */
#undef readl
#undef readl_relaxed
#undef writel
#undef writel_relaxed
#define readl tmc_model_read
#define readl_relaxed tmc_model_read
#define writel tmc_model_write
#define writel_relaxed tmc_model_write
#define devm_ioremap_resource(device, resource) tmc_model_registers(device)

/* Its inline functions must use the macros above. */
#include <linux/coresight.h>

/* These take the place of a device tree. */
#define coresight_get_cpu coresight_model_cpu
#define coresight_get_platform_data coresight_model_connections

#undef CORESIGHT_LEGACY_CPU_TRACE_ID
#define CORESIGHT_LEGACY_CPU_TRACE_ID coresight_model_preferred_id
#define perf_report_aux_output_id coresight_model_report_id
