#pragma once

#include "src/perfdata/records.h"

/* Adds MMAP records for the kernel and its modules. False if their addresses are hidden. */
bool put_kernel_maps(struct buffer *records, uint64_t sample_type);
