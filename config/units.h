/* Values with units. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* "4096", "512K", "4M", "4 MiB", "1GB". Every unit is a power of 1024, as in perf. */
bool units_parse_size(const char *text, uint64_t *bytes);

#define MICROSECOND UINT64_C(1000)
#define MILLISECOND (1000 * MICROSECOND)
#define SECOND (1000 * MILLISECOND)

/* "250us", "1.5 s", "2min". A bare number is in `default_unit`, or invalid if that is 0. */
bool units_parse_time(const char *text, uint64_t default_unit, uint64_t *nanoseconds);

/* "250 us", "1.5 s". The caller frees it. */
char *units_time_text(uint64_t nanoseconds);
