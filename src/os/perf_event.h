/* Calls to the kernel. A capability is raised for just as long as the call that needs it takes. */
#pragma once

#include "src/perfdata/format.h"

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

/* perf_event_open(2): a descriptor, or -1 with errno set. `leader` is -1 outside a group. */
int open_event(const union event_attr *attr, pid_t pid, int cpu, int leader);

/* mmap(2) of an event's ring: its address, or NULL with errno set. */
void *map_ring(int fd, uint64_t offset, size_t size, bool overwrite);

uint64_t monotonic_ns(void);

static inline uint64_t monotonic_ms(void)
{
    return monotonic_ns() / 1000000;
}
