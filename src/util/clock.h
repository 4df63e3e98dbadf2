/* CLOCK_MONOTONIC, for timeouts and intervals. */
#pragma once

#include <stdint.h>

uint64_t clock_monotonic_ns(void);

static inline uint64_t clock_monotonic_ms(void)
{
    return clock_monotonic_ns() / 1000000;
}
