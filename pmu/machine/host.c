/* Reads host properties from /proc, /sys and system calls, or from a machine file. */
#include "pmu/machine/host.h"

#include "pmu/base/file.h"
#include "pmu/base/number.h"
#include "pmu/base/text.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/utsname.h>
#include <unistd.h>

static char *live_arch(void)
{
    struct utsname names;

    return uname(&names) == 0 ? xstrdup(names.machine) : NULL;
}

static char *live_page_size(void)
{
    return xasprintf("%ld", sysconf(_SC_PAGESIZE));
}

static char *live_memlock_limit(void)
{
    struct rlimit limit;

    if (getrlimit(RLIMIT_MEMLOCK, &limit) != 0)
        return NULL;
    if (limit.rlim_cur == RLIM_INFINITY)
        return xstrdup("unlimited");
    return xasprintf("%" PRIu64, (uint64_t)limit.rlim_cur);
}

/* Reads only the first CPU's lines, because the kernel is slow to generate them for many CPUs. */
setting_list host_read_cpuinfo(void)
{
    FILE *file = fopen("/proc/cpuinfo", "re");
    AUTO_FREE char *line = NULL;
    size_t capacity = 0;
    setting_list fields = {0};

    if (!file)
        return fields;
    while (getline(&line, &capacity, file) > 1) {
        char *value = line;
        char *name = strsep(&value, ":");

        if (value)
            setting_add(&fields, text_trim(name), text_trim(value), NO_LOCATION);
    }
    fclose(file);
    return fields;
}

static bool has_word(const char *text, const char *word)
{
    AUTO_FREE char *padded_text = xasprintf(" %s ", text);
    AUTO_FREE char *padded_word = xasprintf(" %s ", word);

    return strstr(padded_text, padded_word);
}

static char *cpuinfo_field(const char *name)
{
    setting_list fields = host_read_cpuinfo();
    const struct setting *field = setting_find(&fields, name);
    char *value = field ? xstrdup(field->value) : NULL;

    setting_list_free(&fields);
    return value;
}

static char *live_cpu_vendor(void)
{
    return cpuinfo_field("vendor_id");
}

/* Stands for an empty list, because `grep -r .` would drop an empty line. */
#define NO_WORDS "none"

static char *live_cpu_flags(void)
{
    static const char *const of_interest[] = {"hypervisor", "intel_pt", "bts"};
    AUTO_FREE char *flags = cpuinfo_field("flags");
    char *kept = NULL;

    for (size_t i = 0; flags && i < COUNT_OF(of_interest); i++) {
        if (has_word(flags, of_interest[i]))
            text_join(&kept, " ", "%s", of_interest[i]);
    }
    return kept || !flags ? kept : xstrdup(NO_WORDS);
}

struct file_probe {
    const char *word;

    /* The word is reported if any of these directories of /sys/bus has any of these globs. */
    const char *directories[4], *names[5];
};

static bool has_match(const struct file_probe *probe)
{
    for (const char *const *directory = probe->directories; *directory; directory++) {
        for (const char *const *name = probe->names; *name; name++) {
            AUTO_FREE char *pattern = xasprintf("/sys/bus/%s/%s", *directory, *name);
            AUTO_FREE char *path = file_find(pattern);

            if (path)
                return true;
        }
    }
    return false;
}

static char *words_found(const struct file_probe *probes, size_t count)
{
    char *words = NULL;

    for (const struct file_probe *probe = probes; probe < probes + count; probe++) {
        if (has_match(probe))
            text_join(&words, " ", "%s", probe->word);
    }
    return words ? words : xstrdup(NO_WORDS);
}

static char *live_devices(void)
{
    static const struct file_probe probes[] = {
        {"spe", {"platform/devices"}, {"arm?spe-v1*", "*spe[-_]pmu*", "*.spe", "spe"}},
        {"coresight",
         {"amba/devices", "platform/devices", "acpi/devices"},
         {"*.etm*", "*.ptm*", "ete[-_0-9]*", "ARMHC500*"}},
    };

    return words_found(probes, COUNT_OF(probes));
}

static char *live_modules(void)
{
    /* A driver's directory is there whether it is built in or loaded. */
    static const struct file_probe probes[] = {
        {"arm_spe_pmu", {"platform/drivers"}, {"arm_spe_pmu"}},
        {"coresight_etm4x", {"*/drivers"}, {"coresight-etm[34]x"}},
    };

    return words_found(probes, COUNT_OF(probes));
}

static const struct {
    const char *path;
    const char *live_file;
    char *(*live_query)(void);
} properties[HOST_PROPERTY_COUNT] = {
    [HOST_PRESENT_CPUS] = {".host/present_cpus", "/sys/devices/system/cpu/present", NULL},
    [HOST_CPU_VENDOR] = {".host/cpu_vendor", NULL, live_cpu_vendor},
    [HOST_CPU_FLAGS] = {".host/cpu_flags", NULL, live_cpu_flags},
    [HOST_MELTDOWN] = {".host/meltdown", "/sys/devices/system/cpu/vulnerabilities/meltdown", NULL},
    [HOST_DEVICES] = {".host/devices", NULL, live_devices},
    [HOST_MODULES] = {".host/modules", NULL, live_modules},
    [HOST_KVM_PT_MODE] = {".host/kvm_pt_mode", "/sys/module/kvm_intel/parameters/pt_mode", NULL},
    [HOST_ARCH] = {".host/arch", NULL, live_arch},
    [HOST_KERNEL] = {".host/kernel", "/proc/sys/kernel/osrelease", NULL},
    [HOST_ONLINE_CPUS] = {".host/online_cpus", "/sys/devices/system/cpu/online", NULL},
    [HOST_PAGE_SIZE] = {".host/page_size", NULL, live_page_size},
    [HOST_PARANOID] = {".host/perf_event_paranoid", "/proc/sys/kernel/perf_event_paranoid", NULL},
    [HOST_MLOCK_KB] = {".host/perf_event_mlock_kb", "/proc/sys/kernel/perf_event_mlock_kb", NULL},
    [HOST_MEMLOCK_LIMIT] = {".host/memlock_limit", NULL, live_memlock_limit},
    [HOST_MAX_SAMPLE_RATE] = {".host/perf_event_max_sample_rate",
                              "/proc/sys/kernel/perf_event_max_sample_rate", NULL},
};

const char *host_property_path(enum host_property property)
{
    return properties[property].path;
}

char *host_property_read(const struct sysfs *sysfs, enum host_property property)
{
    if (!sysfs_is_live(sysfs))
        return sysfs_read(sysfs, "%s", properties[property].path);
    return properties[property].live_file ? file_read_value(properties[property].live_file)
                                          : properties[property].live_query();
}

static bool parse_paranoid(const char *text, int *level)
{
    const bool negative = *text == '-';
    uint64_t magnitude;

    if (!number_parse(text + negative, &magnitude) || magnitude > INT_MAX)
        return false;
    *level = negative ? -(int)magnitude : (int)magnitude;
    return true;
}

static bool parse_property(struct host *host, enum host_property property, const char *text)
{
    switch (property) {
    case HOST_ONLINE_CPUS:
        return *text && cpuset_parse(text, &host->online);
    case HOST_PAGE_SIZE:
        return number_parse(text, &host->page_size) && is_power_of_two(host->page_size) &&
               host->page_size >= 4 * KIB && host->page_size <= MIB;
    case HOST_PARANOID:
        return parse_paranoid(text, &host->paranoid);
    case HOST_MLOCK_KB:
        return number_parse(text, &host->mlock_kb) && host->mlock_kb <= INT_MAX;
    case HOST_MEMLOCK_LIMIT:
        host->memlock_limit = UINT64_MAX;
        return streq(text, "unlimited") || number_parse(text, &host->memlock_limit);
    case HOST_MAX_SAMPLE_RATE:
        return number_parse(text, &host->max_sample_rate) && host->max_sample_rate;
    default:
        return true;
    }
}

bool host_line_is_valid(const char *path, const char *text)
{
    struct host unused;

    for (enum host_property property = 0; property < HOST_PROPERTY_COUNT; property++) {
        if (streq(path, properties[property].path))
            return parse_property(&unused, property, text);
    }
    return true;
}

enum evidence host_shows(const struct sysfs *sysfs, enum host_property property, const char *word)
{
    AUTO_FREE char *text = host_property_read(sysfs, property);

    if (!text)
        return EVIDENCE_NONE;
    return has_word(text, word) ? EVIDENCE_FOR : EVIDENCE_AGAINST;
}

bool host_is_fully_described(const struct sysfs *sysfs)
{
    /* Only "auxcap list --export" knows how to write this property. */
    AUTO_FREE char *modules = sysfs_read(sysfs, "%s", properties[HOST_MODULES].path);

    return modules || sysfs_is_live(sysfs);
}

struct host host_read(const struct sysfs *sysfs)
{
    struct host host = {0};

    for (enum host_property property = 0; property < HOST_ARCH; property++) {
        AUTO_FREE char *text = host_property_read(sysfs, property);

        host.known[property] = text && parse_property(&host, property, text);
    }
    return host;
}
