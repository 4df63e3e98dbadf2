/* What a capture depends on besides the PMUs. A machine file keeps it under ".host/". */
#pragma once

#include "pmu/base/cpuset.h"
#include "pmu/sysfs.h"

#include <limits.h>

enum host_fact {
    HOST_ARCH,
    HOST_KERNEL,
    HOST_ONLINE_CPUS,
    HOST_PAGE_SIZE,
    HOST_PARANOID,
    HOST_MLOCK_KB,
    HOST_MEMLOCK_LIMIT,
    HOST_MAX_SAMPLE_RATE,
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

/* As text, for the caller to free; NULL if unknown. Only a live tree gives this host's values. */
char *host_fact_read(const struct sysfs *sysfs, enum host_fact fact);

struct host host_read(const struct sysfs *sysfs);
