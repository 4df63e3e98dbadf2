#include "pmu/families/why_missing.h"

#include "pmu/base/text.h"

static char *explain_architecture(const struct sysfs *sysfs, const char *prefix,
                                  const char *other_prefix, const char *maker)
{
    AUTO_FREE char *arch = host_fact_read(sysfs, HOST_ARCH);

    if (!arch || text_after(arch, prefix) || text_after(arch, other_prefix))
        return NULL;
    return xasprintf("only %s CPUs have it, and this machine is %s", maker, arch);
}

static bool isolates_page_tables(const struct sysfs *sysfs)
{
    return host_shows(sysfs, HOST_MELTDOWN, "PTI") == EVIDENCE_FOR;
}

char *explain_absent_on_x86(const struct sysfs *sysfs, const char *flag, bool hindered_by_isolation)
{
    AUTO_FREE char *vendor = host_fact_read(sysfs, HOST_CPU_VENDOR);
    const enum evidence has_flag = host_shows(sysfs, HOST_CPU_FLAGS, flag);
    char *wrong_architecture = explain_architecture(sysfs, "x86", "i", "Intel");

    if (wrong_architecture)
        return wrong_architecture;
    if (vendor && !same_text(vendor, "GenuineIntel"))
        return xasprintf("only Intel CPUs have it, and this one is %s", vendor);
    if (has_flag == EVIDENCE_AGAINST &&
        host_shows(sysfs, HOST_CPU_FLAGS, "hypervisor") == EVIDENCE_FOR)
        return xasprintf(
            "this is a virtual machine, and its hypervisor does not show the %s flag. Use a "
            "bare-metal machine, or have the unit passed through",
            flag);
    if (has_flag == EVIDENCE_AGAINST)
        return xasprintf(
            "this CPU lacks it (/proc/cpuinfo has no %s flag), or its firmware hides it", flag);
    if (has_flag == EVIDENCE_FOR && hindered_by_isolation && isolates_page_tables(sysfs))
        return xstrdup("its driver stays out while page-table isolation is on. Booting with "
                       "pti=off lifts that, "
                       "and the protection against Meltdown with it");
    if (has_flag == EVIDENCE_FOR)
        return xstrdup("the CPU has it, but the kernel's driver has not registered. See dmesg");
    return NULL;
}

char *explain_absent_on_arm(const struct sysfs *sysfs, const char *device, const char *module,
                            bool hindered_by_isolation)
{
    const enum evidence has_device = host_shows(sysfs, HOST_DEVICES, device);
    const enum evidence is_loaded = host_shows(sysfs, HOST_MODULES, module);
    char *wrong_architecture = explain_architecture(sysfs, "aarch64", "arm", "Arm");

    if (wrong_architecture)
        return wrong_architecture;
    if (has_device == EVIDENCE_AGAINST)
        return xstrdup("the firmware describes no such unit. The chip may lack it, its BIOS may "
                       "have it turned off, "
                       "or this is a virtual machine");
    if (has_device == EVIDENCE_FOR && hindered_by_isolation && isolates_page_tables(sysfs))
        return xstrdup("its driver stays out while page-table isolation is on. Booting with "
                       "kpti=off lifts that, "
                       "and the protection against Meltdown with it");
    if (has_device == EVIDENCE_FOR && is_loaded == EVIDENCE_AGAINST)
        return xasprintf("the unit is there, but its module is not loaded. Run: modprobe %s",
                         module);
    if (has_device == EVIDENCE_FOR && is_loaded == EVIDENCE_FOR)
        return xasprintf("the unit is there and %s is loaded, but has not registered it. See dmesg",
                         module);
    return NULL;
}
