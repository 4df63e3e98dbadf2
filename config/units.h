/* Values with units. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* "4096", "512K", "4M", "4 MiB", "1GB". Every unit is a power of 1024, as in perf. */
bool parse_size(const char *text, uint64_t *bytes);
