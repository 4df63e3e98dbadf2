/*
 * The perf event interface of Linux 6.1, with any system header from Linux 5.4 on. Include this
 * file in place of <linux/perf_event.h>. What the running kernel has is found out at run time.
 */
#pragma once

#include <stddef.h>

/* A struct cannot be extended, so the system's two structs get other names. */
#define perf_event_attr system_perf_event_attr
#define perf_event_mmap_page system_perf_event_mmap_page
#include <linux/perf_event.h>
#undef perf_event_attr
#undef perf_event_mmap_page

struct perf_event_attr {
    __u32 type, size;
    __u64 config;
    union {
        __u64 sample_period, sample_freq;
    };
    __u64 sample_type, read_format;
    __u64 disabled : 1, inherit : 1, pinned : 1, exclusive : 1;
    __u64 exclude_user : 1, exclude_kernel : 1, exclude_hv : 1, exclude_idle : 1;
    __u64 mmap : 1, comm : 1, freq : 1, inherit_stat : 1, enable_on_exec : 1, task : 1;
    __u64 watermark : 1, precise_ip : 2, mmap_data : 1, sample_id_all : 1;
    __u64 exclude_host : 1, exclude_guest : 1;
    __u64 exclude_callchain_kernel : 1, exclude_callchain_user : 1;
    __u64 mmap2 : 1, comm_exec : 1, use_clockid : 1, context_switch : 1, write_backward : 1;
    __u64 namespaces : 1, ksymbol : 1, bpf_event : 1, aux_output : 1;
    __u64 cgroup : 1;                                          /* Linux 5.7 */
    __u64 text_poke : 1;                                       /* Linux 5.9 */
    __u64 build_id : 1;                                        /* Linux 5.12 */
    __u64 inherit_thread : 1, remove_on_exec : 1, sigtrap : 1; /* Linux 5.13 */
    __u64 reserved_flags : 26;
    union {
        __u32 wakeup_events, wakeup_watermark;
    };
    __u32 bp_type;
    union {
        __u64 bp_addr, kprobe_func, uprobe_path, config1;
    };
    union {
        __u64 bp_len, kprobe_addr, probe_offset, config2;
    };
    __u64 branch_sample_type, sample_regs_user;
    __u32 sample_stack_user;
    __s32 clockid;
    __u64 sample_regs_intr;
    __u32 aux_watermark;
    __u16 sample_max_stack, reserved;
    __u32 aux_sample_size; /* Linux 5.5 */
    __u32 aux_action;      /* Linux 6.13 */
    __u64 sig_data;        /* Linux 5.13 */
};

struct perf_event_mmap_page {
    __u32 version, compat_version, lock, index;
    __s64 offset;
    __u64 time_enabled, time_running;
    __u64 cap_bit0 : 1, cap_bit0_is_deprecated : 1, cap_user_rdpmc : 1;
    __u64 cap_user_time : 1, cap_user_time_zero : 1;
    __u64 cap_user_time_short : 1; /* Linux 5.9 */
    __u64 reserved_capabilities : 58;
    __u16 pmc_width, time_shift;
    __u32 time_mult;
    __u64 time_offset, time_zero;
    __u32 size, padding;
    __u64 time_cycles, time_mask; /* Linux 5.9 */
    __u64 reserved[116];
    __u64 data_head, data_tail, data_offset, data_size;
    __u64 aux_head, aux_tail, aux_offset, aux_size;
};

_Static_assert(offsetof(struct perf_event_attr, sample_max_stack) ==
                   offsetof(struct system_perf_event_attr, sample_max_stack),
               "the attr must have the kernel's layout");
_Static_assert(offsetof(struct perf_event_mmap_page, aux_size) ==
                   offsetof(struct system_perf_event_mmap_page, aux_size),
               "the control page must have the kernel's layout");

/* Some versions of the system's header have these names as macros, and others in an enum. */
#undef PERF_ATTR_SIZE_VER6
#undef PERF_AUX_FLAG_CORESIGHT_FORMAT_RAW
#undef PERF_AUX_FLAG_PMU_FORMAT_TYPE_MASK
#undef PERF_PMU_TYPE_SHIFT
#undef PERF_SAMPLE_WEIGHT_TYPE

#define PERF_ATTR_SIZE_VER6 120
#define PERF_AUX_FLAG_CORESIGHT_FORMAT_RAW 0x0100
#define PERF_AUX_FLAG_PMU_FORMAT_TYPE_MASK 0xff00
#define PERF_FORMAT_LOST (1 << 4)
#define PERF_PMU_TYPE_SHIFT 32
#define PERF_RECORD_TEXT_POKE 20
#define PERF_RECORD_AUX_OUTPUT_HW_ID 21
#define PERF_SAMPLE_AUX (1 << 20)
#define PERF_SAMPLE_CGROUP (1 << 21)
#define PERF_SAMPLE_DATA_PAGE_SIZE (1 << 22)
#define PERF_SAMPLE_CODE_PAGE_SIZE (1 << 23)
#define PERF_SAMPLE_WEIGHT_STRUCT (1 << 24)
#define PERF_SAMPLE_WEIGHT_TYPE (PERF_SAMPLE_WEIGHT | PERF_SAMPLE_WEIGHT_STRUCT)
#define PERF_SAMPLE_BRANCH_HW_INDEX (1 << 17)
