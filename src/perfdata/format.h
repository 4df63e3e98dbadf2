/* The layout of perf.data, beyond what <linux/perf_event.h> gives. */
#pragma once

#include "src/os/perf_event.h"
#include "src/util/build_id.h"

#include <stdint.h>

#define PERF_FILE_MAGIC UINT64_C(0x32454c4946524550) /* "PERFILE2" */

enum {
    PIPE_HEADER_SIZE = 16,
    RECORD_ALIGNMENT = 8,
    RECORD_SIZE_LIMIT = UINT16_MAX,
    STRING_ALIGNMENT = 64,
    FEATURE_BITS = 256,
};

/* Types that tools add to the kernel's PERF_RECORD_*. These records have no sample_id. */
enum tool_record {
    RECORD_ATTR = 64,
    RECORD_TRACING_DATA = 66,
    RECORD_BUILD_ID = 67,
    RECORD_FINISHED_ROUND = 68,
    RECORD_ID_INDEX = 69,
    RECORD_AUXTRACE_INFO = 70,
    RECORD_AUXTRACE = 71,
    RECORD_EVENT_UPDATE = 78,
    RECORD_TIME_CONV = 79,
    RECORD_FEATURE = 80,
    RECORD_COMPRESSED = 81,
    RECORD_FINISHED_INIT = 82,
    RECORD_COMPRESSED2 = 83,
    RECORD_TYPE_LIMIT,
};

enum feature {
    FEATURE_TRACING_DATA = 1,
    FEATURE_BUILD_ID = 2,
    FEATURE_HOSTNAME = 3,
    FEATURE_OSRELEASE = 4,
    FEATURE_VERSION = 5,
    FEATURE_ARCH = 6,
    FEATURE_NRCPUS = 7,
    FEATURE_CPUDESC = 8,
    FEATURE_CPUID = 9,
    FEATURE_TOTAL_MEM = 10,
    FEATURE_CMDLINE = 11,
    FEATURE_EVENT_DESC = 12,
    FEATURE_NUMA_TOPOLOGY = 14,
    FEATURE_BRANCH_STACK = 15,
    FEATURE_PMU_MAPPINGS = 16,
    FEATURE_GROUP_DESC = 17,
    FEATURE_AUXTRACE = 18,
    FEATURE_STAT = 19,
    FEATURE_MEM_TOPOLOGY = 22,
    FEATURE_CLOCKID = 23,
    FEATURE_DIR_FORMAT = 24,
    FEATURE_COMPRESSED = 27,
    FEATURE_CLOCK_DATA = 29,
};

enum { EVENT_UPDATE_NAME = 2 };

struct file_section {
    uint64_t offset;
    uint64_t size;
};

struct file_header {
    uint64_t magic;
    uint64_t size;
    uint64_t attr_entry_size; /* an attr, then the section that holds its ids */
    struct file_section attrs;
    struct file_section data;
    struct file_section unused;
    uint64_t features[FEATURE_BITS / 64];
};

/* The trace follows the record, and header.size does not include the trace. */
struct auxtrace_record {
    struct perf_event_header header;
    uint64_t size;      /* with zero padding to RECORD_ALIGNMENT */
    uint64_t offset;    /* in the buffer's stream, which the padding does not advance */
    uint64_t reference; /* a counter reading from when the trace already existed */
    uint32_t buffer;
    int32_t tid;
    int32_t cpu;
    uint32_t reserved;
};

/* The name that perf gives the type, such as "MMAP2", or NULL. */
const char *record_type_name(uint32_t type);
