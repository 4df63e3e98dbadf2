#include "pmu/host.h"

#include "pmu/base/file.h"
#include "pmu/base/number.h"
#include "pmu/base/text.h"

#include <inttypes.h>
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

static const struct {
    const char *path;
    const char *live_file;
    char *(*live_query)(void);
} facts[HOST_FACT_COUNT] = {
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

struct host host_read(const struct sysfs *sysfs)
{
    struct host host = {0};

    for (enum host_fact fact = 0; fact < HOST_FACT_COUNT; fact++) {
        AUTO_FREE char *text = host_fact_read(sysfs, fact);

        host.known[fact] = text && parse_fact(&host, fact, text);
    }
    return host;
}
