/*
 * What the shims make Linux's drivers call, in place of the hardware and of some kernel functions.
 */
#pragma once

#include <linux/interrupt.h>
#include <linux/perf_event.h>

enum { GUEST_CPUS = 2 };

struct coresight_platform_data;
struct debug_store;
struct pci_dev;
struct platform_device;

/* These do what the kernel's functions do, and keep the log and the totals that tests read. */
int watch_pmu_register(struct pmu *pmu, const char *name, struct module *owner);
void watch_pmu_unregister(struct module *owner);
void *watch_output_begin(struct perf_output_handle *handle, struct perf_event *event);
int watch_output_skip(struct perf_output_handle *handle, unsigned long size);
void watch_output_end(struct perf_output_handle *handle, unsigned long size);

/* The address of a symbol that the kernel does not export. */
void *watch_kernel_symbol(const char *name);

u64 pt_model_read_msr(u32 msr);
void pt_model_write_msr(u32 msr, u64 value);
void pt_model_cpuid(u32 leaf, u32 subleaf, u32 *eax, u32 *ebx, u32 *ecx, u32 *edx);
u8 pt_model_cpu_model(void);
void pt_model_connect(void (*handler)(void));

void bts_model_enable(struct debug_store *store, bool interrupts);
void bts_model_disable(void);
void bts_model_connect(void (*handler)(void));

void *ptt_model_registers(struct pci_dev *device);
u32 ptt_model_read(const void *address);
void ptt_model_write(u32 value, void *address);
void ptt_model_connect(struct pci_dev *device, irq_handler_t handler, void *context);

u64 arm_model_read_sysreg(u32 id);
void arm_model_write_sysreg(u32 id, u64 value);
int arm_model_irq(const struct platform_device *device);
int arm_model_irq_cpus(int irq, struct cpumask *cpus);
int arm_model_connect(int irq, irq_handler_t handler, void __percpu *context);

int coresight_model_cpu(struct device *device);
struct coresight_platform_data *coresight_model_connections(struct device *device);
int coresight_model_preferred_id(int cpu);
void coresight_model_report_id(struct perf_event *event, u64 hw_id);

void *tmc_model_registers(struct device *device);
u32 tmc_model_read(const void *address);
void tmc_model_write(u32 value, void *address);
