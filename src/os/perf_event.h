/* The perf event system calls. Capabilities are raised only for the duration of each call. */
#pragma once

#include "pmu/base/perf_abi.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

/* Room for the newest attr, whatever the age of the system's header. */
union event_attr {
    struct perf_event_attr fields;
    uint64_t words[18];
};

enum { ATTR_SIZE_WITHOUT_CONFIG3 = 128 };

/* Where config, config1 ... config4 lie in `words`. */
static inline unsigned attr_config_index(unsigned word)
{
    static const unsigned char indices[] = {1, 7, 8, 16, 17};

    return indices[word];
}

/* perf_event_open(2): a descriptor, or -1 with errno set. `leader` is -1 outside a group. */
int perf_event_open_attr(const union event_attr *attr, pid_t pid, int cpu, int leader);

/* Opens the event, disabled, and closes it again. Returns 0 or an errno. */
int perf_event_try(union event_attr attr, pid_t pid, int cpu);

/* mmap(2) of an event's ring: its address, or NULL with errno set. */
void *perf_event_mmap(int fd, uint64_t offset, uint64_t size, bool overwrite);
