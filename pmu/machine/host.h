/* What a capture depends on besides the PMUs. A machine file keeps it under ".host/". */
#pragma once

#include "pmu/base/cpuset.h"
#include "pmu/base/setting.h"
#include "pmu/machine/sysfs.h"

#include <limits.h>

enum host_fact {
    HOST_ONLINE_CPUS,
    HOST_PAGE_SIZE,
    HOST_PARANOID,
    HOST_MLOCK_KB,
    HOST_MEMLOCK_LIMIT,
    HOST_MAX_SAMPLE_RATE,

    /* Evidence for a diagnosis. It is read only when it is asked for. */
    HOST_ARCH,
    HOST_KERNEL,
    HOST_PRESENT_CPUS,
    HOST_CPU_VENDOR,
    HOST_CPU_FLAGS, /* of those that matter here: hypervisor, intel_pt, bts */
    HOST_MELTDOWN,
    HOST_DEVICES, /* which of spe and coresight the firmware or the buses show */
    HOST_MODULES, /* the trace drivers that are loaded */
    HOST_FACT_COUNT,
};

struct host {
    bool known[HOST_FACT_COUNT]; /* a field below means nothing unless its fact is known */
    struct cpuset online;
    uint64_t page_size;
    int paranoid;
    uint64_t mlock_kb;      /* free allowance for rings, per user and online CPU */
    uint64_t memlock_limit; /* RLIMIT_MEMLOCK in bytes; UINT64_MAX if unlimited */
    uint64_t max_sample_rate;
};

/* Its path in a machine file. */
const char *host_fact_path(enum host_fact fact);

/* False if `path` is a fact's and `text` is no value for that fact. */
bool host_line_is_valid(const char *path, const char *text);

/* As text, for the caller to free; NULL if unknown. Only a live tree gives this host's values. */
char *host_fact_read(const struct sysfs *sysfs, enum host_fact fact);

enum evidence {
    EVIDENCE_NONE, /* the fact is unknown */
    EVIDENCE_FOR,
    EVIDENCE_AGAINST,
};

/* Whether the fact has this word in it. */
enum evidence host_shows(const struct sysfs *sysfs, enum host_fact fact, const char *word);

struct host host_read(const struct sysfs *sysfs);

/* The first CPU's lines of this machine's /proc/cpuinfo. The caller frees them. */
setting_list read_cpuinfo(void);
