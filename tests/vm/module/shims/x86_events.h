/* For the PT and BTS drivers, which Linux builds in and links with the rest of its x86 PMU code. */
#pragma once

#include <asm/cpu.h>
#include <asm/cpu_device_id.h>
#include <asm/fpu/xstate.h>
#include <asm/insn.h>
#include <asm/intel_ds.h>
#include <asm/intel_pt.h>
#include <linux/coredump.h>
#include <linux/debugfs.h>
#include <linux/io.h>
#include <linux/version.h>

#if LINUX_VERSION_CODE >= KERNEL_VERSION(7, 0, 0)
#include <asm/cpuid/api.h>
#include <linux/kvm_types.h>
#endif

#include "perf.h"

/* The guest has no LBR that these could conflict with. */
#define x86_add_exclusive shim_add_exclusive
#define x86_del_exclusive shim_del_exclusive

static int shim_add_exclusive(unsigned int what)
{
    (void)what;
    return 0;
}

static void shim_del_exclusive(unsigned int what)
{
    (void)what;
}

#define perf_event_itrace_started(event) ((event)->attach_state |= PERF_ATTACH_ITRACE)

/* The shim starts the driver, and the kernel has its own copy of the exported functions. */
#undef arch_initcall
#define arch_initcall(function)
#undef early_initcall
#define early_initcall(function)
#undef EXPORT_SYMBOL_FOR_KVM
#define EXPORT_SYMBOL_FOR_KVM(function)
#undef EXPORT_SYMBOL_GPL
#define EXPORT_SYMBOL_GPL(function)
#undef boot_cpu_has
#undef pr_fmt

static void __exit shim_exit(void)
{
    watch_pmu_unregister(THIS_MODULE);
}

module_exit(shim_exit);
MODULE_LICENSE("GPL");
