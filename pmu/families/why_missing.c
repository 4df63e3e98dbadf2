/* Finds the cause of a missing PMU in the architecture, CPU flags, firmware and modules. */
#include "pmu/families/why_missing.h"

#include "pmu/base/text.h"

static char *explain_architecture(const struct sysfs *sysfs, const char *prefix,
                                  const char *other_prefix, const char *vendor)
{
    AUTO_FREE char *arch = host_property_read(sysfs, HOST_ARCH);

    if (!arch || startswith(arch, prefix) || startswith(arch, other_prefix))
        return NULL;
    return xasprintf("only %s CPUs have this feature, and the machine's architecture is %s", vendor,
                     arch);
}

static bool has_pti(const struct sysfs *sysfs)
{
    return host_shows(sysfs, HOST_MELTDOWN, "PTI") == EVIDENCE_FOR;
}

char *why_missing_on_x86(const struct sysfs *sysfs, const char *flag, bool conflicts_with_pti)
{
    AUTO_FREE char *vendor = host_property_read(sysfs, HOST_CPU_VENDOR);
    const enum evidence has_flag = host_shows(sysfs, HOST_CPU_FLAGS, flag);
    char *wrong_architecture = explain_architecture(sysfs, "x86", "i", "Intel");

    if (wrong_architecture)
        return wrong_architecture;
    if (vendor && !streq(vendor, "GenuineIntel"))
        return xasprintf("only Intel CPUs have this feature, and the CPU's vendor is %s", vendor);
    if (has_flag == EVIDENCE_AGAINST &&
        host_shows(sysfs, HOST_CPU_FLAGS, "hypervisor") == EVIDENCE_FOR)
        return xasprintf(
            "this is a virtual machine, and its hypervisor does not show the %s flag. Use a "
            "bare-metal machine, or configure the hypervisor to pass the feature through",
            flag);
    if (has_flag == EVIDENCE_AGAINST)
        return xasprintf(
            "this CPU lacks the feature, or the firmware hides it: /proc/cpuinfo has no %s flag",
            flag);
    if (has_flag == EVIDENCE_FOR && conflicts_with_pti && has_pti(sysfs))
        return xstrdup("the driver is disabled while page-table isolation is on. Booting with "
                       "pti=off allows tracing, but removes the protection against Meltdown");
    if (has_flag == EVIDENCE_FOR)
        return xstrdup("the kernel's driver has not registered a PMU, although the CPU has the "
                       "feature. See dmesg");
    return NULL;
}

char *why_missing_on_arm(const struct sysfs *sysfs, const char *device, const char *module,
                         bool conflicts_with_pti)
{
    const enum evidence has_device = host_shows(sysfs, HOST_DEVICES, device);
    const enum evidence is_loaded = host_shows(sysfs, HOST_MODULES, module);
    char *wrong_architecture = explain_architecture(sysfs, "aarch64", "arm", "Arm");

    if (wrong_architecture)
        return wrong_architecture;
    if (has_device == EVIDENCE_AGAINST)
        return xstrdup("the firmware describes no such unit. The chip may lack the unit, the BIOS "
                       "may have turned it off, or this may be a virtual machine");
    if (has_device == EVIDENCE_FOR && conflicts_with_pti && has_pti(sysfs))
        return xstrdup("the driver is disabled while page-table isolation is on. Booting with "
                       "kpti=off allows tracing, but removes the protection against Meltdown");
    if (has_device == EVIDENCE_FOR && is_loaded == EVIDENCE_AGAINST)
        return xasprintf(
            "the driver's module is not loaded, although the hardware is present. Run: modprobe %s",
            module);
    if (has_device == EVIDENCE_FOR && is_loaded == EVIDENCE_FOR && conflicts_with_pti)
        return xasprintf(
            "%s is loaded but has registered no PMU. The usual cause is page-table isolation, "
            "which KASLR turns on even for a CPU that Meltdown does not affect; dmesg then "
            "suggests kpti=off. Booting with kpti=off allows tracing, but makes KASLR easier to "
            "defeat",
            module);
    if (has_device == EVIDENCE_FOR && is_loaded == EVIDENCE_FOR)
        return xasprintf("%s is loaded but has not registered the hardware, although the hardware "
                         "is present. See dmesg",
                         module);
    return NULL;
}
