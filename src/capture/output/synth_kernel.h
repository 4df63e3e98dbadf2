/* The synthesized records that say where the kernel's code is, and which build it is. */
#pragma once

#include "src/perfdata/records.h"
#include "src/symbols/kernel_modules.h"

/* A zeroed struct stands for a recording that does not cover the kernel. */
struct kernel_code {
    struct build_id id;
    struct buffer build_ids;    /* BUILD_ID records of the kernel and its modules */
    uint64_t text_start;        /* 0 if kernel addresses are hidden */
    kernel_module_list modules; /* at the start of the recording */
};

/* Adds BUILD_ID and MMAP records for the kernel and its modules. */
struct kernel_code synth_kernel_put_records(struct buffer *records, uint64_t sample_type);
void kernel_code_free(struct kernel_code *kernel);

/* The same for modules that were loaded later. */
void synth_kernel_put_modules(struct buffer *records, const kernel_module_list *modules,
                              uint64_t sample_type);
