#include "pmu/machine/host.h"

#include "pmu/base/file.h"
#include "pmu/base/number.h"
#include "pmu/base/text.h"

#include <glob.h>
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

/* Only the first CPU's lines: on a large machine the whole file is slow to make. */
setting_list read_cpuinfo(void)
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
            setting_add(&fields, text_trim(name), text_trim(value), NOWHERE);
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
    setting_list fields = read_cpuinfo();
    const struct setting *field = setting_find(&fields, name);
    char *value = field ? xstrdup(field->value) : NULL;

    setting_list_free(&fields);
    return value;
}

static char *live_cpu_vendor(void)
{
    return cpuinfo_field("vendor_id");
}

/* A list of words is never empty, so that `grep -r .` keeps its line. */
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

struct sign {
    const char *word;
    const char *pattern; /* of files whose existence shows it */
};

static char *words_shown(const struct sign *signs, size_t count)
{
    char *words = NULL;

    for (const struct sign *sign = signs; sign < signs + count; sign++) {
        glob_t found;

        if (glob(sign->pattern, GLOB_BRACE | GLOB_NOSORT, NULL, &found) == 0)
            text_join(&words, " ", "%s", sign->word);
        globfree(&found);
    }
    return words ? words : xstrdup(NO_WORDS);
}

static char *live_devices(void)
{
    static const struct sign signs[] = {
        {"spe", "/sys/bus/platform/devices/{arm?spe-v1*,*spe[-_]pmu*,*.spe,spe}"},
        {"coresight",
         "/sys/bus/{amba,platform,acpi}/devices/{*.etm*,*.ptm*,ete[-_0-9]*,ARMHC500*}"},
    };

    return words_shown(signs, COUNT_OF(signs));
}

static char *live_modules(void)
{
    /* A driver's directory is there whether it is built in or loaded. */
    static const struct sign signs[] = {
        {"arm_spe_pmu", "/sys/bus/platform/drivers/arm_spe_pmu"},
        {"coresight_etm4x", "/sys/bus/*/drivers/coresight-etm[34]x"},
    };

    return words_shown(signs, COUNT_OF(signs));
}

static const struct {
    const char *path;
    const char *live_file;
    char *(*live_query)(void);
} facts[HOST_FACT_COUNT] = {
    [HOST_PRESENT_CPUS] = {".host/present_cpus", "/sys/devices/system/cpu/present", NULL},
    [HOST_CPU_VENDOR] = {".host/cpu_vendor", NULL, live_cpu_vendor},
    [HOST_CPU_FLAGS] = {".host/cpu_flags", NULL, live_cpu_flags},
    [HOST_MELTDOWN] = {".host/meltdown", "/sys/devices/system/cpu/vulnerabilities/meltdown", NULL},
    [HOST_DEVICES] = {".host/devices", NULL, live_devices},
    [HOST_MODULES] = {".host/modules", NULL, live_modules},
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

const char *host_fact_path(enum host_fact fact)
{
    return facts[fact].path;
}

char *host_fact_read(const struct sysfs *sysfs, enum host_fact fact)
{
    if (!sysfs_is_live(sysfs))
        return sysfs_read(sysfs, "%s", facts[fact].path);
    return facts[fact].live_file ? read_value(facts[fact].live_file) : facts[fact].live_query();
}

static bool parse_paranoid(const char *text, int *level)
{
    const bool negative = *text == '-';
    uint64_t magnitude;

    if (!parse_number(text + negative, &magnitude) || magnitude > INT_MAX)
        return false;
    *level = negative ? -(int)magnitude : (int)magnitude;
    return true;
}

static bool parse_fact(struct host *host, enum host_fact fact, const char *text)
{
    switch (fact) {
    case HOST_ONLINE_CPUS:
        return *text && cpuset_parse(text, &host->online);
    case HOST_PAGE_SIZE:
        return parse_number(text, &host->page_size) && is_power_of_two(host->page_size) &&
               host->page_size >= 4 * KIB && host->page_size <= MIB;
    case HOST_PARANOID:
        return parse_paranoid(text, &host->paranoid);
    case HOST_MLOCK_KB:
        return parse_number(text, &host->mlock_kb) && host->mlock_kb <= INT_MAX;
    case HOST_MEMLOCK_LIMIT:
        host->memlock_limit = UINT64_MAX;
        return same_text(text, "unlimited") || parse_number(text, &host->memlock_limit);
    case HOST_MAX_SAMPLE_RATE:
        return parse_number(text, &host->max_sample_rate) && host->max_sample_rate;
    default:
        return true;
    }
}

bool host_line_is_valid(const char *path, const char *text)
{
    struct host unused;

    for (enum host_fact fact = 0; fact < HOST_FACT_COUNT; fact++) {
        if (same_text(path, facts[fact].path))
            return parse_fact(&unused, fact, text);
    }
    return true;
}

enum evidence host_shows(const struct sysfs *sysfs, enum host_fact fact, const char *word)
{
    AUTO_FREE char *text = host_fact_read(sysfs, fact);

    if (!text)
        return EVIDENCE_NONE;
    return has_word(text, word) ? EVIDENCE_FOR : EVIDENCE_AGAINST;
}

struct host host_read(const struct sysfs *sysfs)
{
    struct host host = {0};

    for (enum host_fact fact = 0; fact < HOST_ARCH; fact++) {
        AUTO_FREE char *text = host_fact_read(sysfs, fact);

        host.known[fact] = text && parse_fact(&host, fact, text);
    }
    return host;
}
