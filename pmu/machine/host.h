/* The host properties that a recording depends on. A machine file keeps them under ".host/". */
#pragma once

#include "pmu/base/cpuset.h"
#include "pmu/base/setting.h"
#include "pmu/machine/sysfs.h"

#include <limits.h>

enum host_property {
    HOST_ONLINE_CPUS,
    HOST_PAGE_SIZE,
    HOST_PARANOID,
    HOST_MLOCK_KB,
    HOST_MEMLOCK_LIMIT,
    HOST_MAX_SAMPLE_RATE,

    /* Only some families need the rest, so host_read() does not read them. */
    HOST_ARCH,
    HOST_KERNEL,
    HOST_PRESENT_CPUS,
    HOST_CPU_VENDOR,
    HOST_CPU_FLAGS, /* only these flags: hypervisor, intel_pt, bts */
    HOST_MELTDOWN,
    HOST_DEVICES,     /* which of spe and coresight the firmware or the buses show */
    HOST_MODULES,     /* the trace drivers that are loaded */
    HOST_KVM_PT_MODE, /* 1 if KVM gives Intel PT to a guest while the guest runs */
    HOST_PROPERTY_COUNT,
};

struct host {
    bool known[HOST_PROPERTY_COUNT]; /* a field below means nothing unless its property is known */
    struct cpuset online;
    uint64_t page_size;
    int paranoid;
    uint64_t mlock_kb;      /* perf_event_mlock_kb, per user and online CPU */
    uint64_t memlock_limit; /* RLIMIT_MEMLOCK in bytes; UINT64_MAX if unlimited */
    uint64_t max_sample_rate;
};

/* The property's path in a machine file. */
const char *host_property_path(enum host_property property);

/* Returns false if `path` names a host property and `text` is not a valid value for it. */
bool host_line_is_valid(const char *path, const char *text);

/*
 * Returns the value for the caller to free, or NULL. Only the live sysfs gives this host's values.
 */
char *host_property_read(const struct sysfs *sysfs, enum host_property property);

enum evidence {
    EVIDENCE_NONE, /* the property is unknown */
    EVIDENCE_FOR,
    EVIDENCE_AGAINST,
};

/* Whether the property's value contains this word. */
enum evidence host_shows(const struct sysfs *sysfs, enum host_property property, const char *word);

/* Whether a PMU file that is absent does not exist. A pasted listing may just have omitted it. */
bool host_is_fully_described(const struct sysfs *sysfs);

struct host host_read(const struct sysfs *sysfs);

/* The first CPU's lines of this machine's /proc/cpuinfo. The caller frees them. */
setting_list host_read_cpuinfo(void);
