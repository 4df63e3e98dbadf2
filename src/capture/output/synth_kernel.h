/* The synthesized records that say where the kernel's code is, and which build it is. */
#pragma once

#include "src/perfdata/records.h"

/* A zeroed struct stands for a recording that does not cover the kernel. */
struct kernel_code {
    struct build_id id;
    struct buffer build_ids; /* BUILD_ID records of the kernel and its modules */
    bool has_maps;           /* false if kernel addresses are hidden */
    uint64_t layout;         /* see buildid_cache_layout_term() */
};

/* Adds BUILD_ID and MMAP records for the kernel and its modules. The caller frees `build_ids`. */
struct kernel_code synth_kernel_put_records(struct buffer *records, uint64_t sample_type);
