/*
 * A driver for trace hardware that is not there. Its packets are invented and numbered, but its
 * rings, wake-ups and AUX records all go through the kernel's own code.
 */
#pragma once

#include <linux/perf_event.h>

enum {
    UNIT_LIMIT = 256,
    SEQUENCE_GAP = 1000000, /* the jump in the numbering that stands for lost trace */
};

/* One AUX ring and the trace in it. Inherited events write into their parent's. */
struct stream {
    const struct fake_pmu *pmu;
    struct perf_event_attr attr;
    int cpu;
    u8 *ring;
    size_t ring_size;
    bool overwrite;

    u64 sequence;
    bool needs_sync; /* at the start, and after a gap */
    u64 synced_at;
    unsigned long announced; /* a bit for each CPU whose trace ID has been */
    u8 unit[UNIT_LIMIT];     /* the packets that go into the ring next */
    size_t unit_size;
    size_t unit_done;

    /* What the ring was given, for the test to compare the file with. */
    u64 bytes;
    u32 crc;
    unsigned int stalls;
    bool stalled;
};

struct fake_pmu {
    const char *name;
    const char *const *files;                 /* "path:content"; ends with NULL */
    const struct device_attribute *attribute; /* a file that is more than a constant */
    bool is_device;                           /* it takes no task events, and no scope */
    unsigned long cpus;                       /* a bit for each that it traces; 0 for all */
    size_t min_ring_size;
    bool head_counts; /* in a ring that is overwritten; else the head is a position */
    bool goes_in_samples;
    unsigned int filters;
    int (*check_event)(struct perf_event *event);

    /* Called as a transfer begins. Returns flags for its AUX record. */
    u64 (*begin)(struct stream *stream, struct perf_event *event);

    /* Puts the next few packets in the stream's unit, if there are any yet. */
    void (*produce)(struct stream *stream);

    struct pmu pmu;
    struct list_head entries; /* in sysfs */
};

extern struct fake_pmu fake_intel_pt, fake_intel_bts, fake_arm_spe_0, fake_arm_spe_1, fake_cs_etm,
    fake_hisi_ptt_0, fake_hisi_ptt_1, fake_hisi_pmcu;

static inline struct fake_pmu *fake_of(const struct perf_event *event)
{
    return container_of(event->pmu, struct fake_pmu, pmu);
}

void unit_add(struct stream *stream, const void *bytes, size_t size);
void unit_add_le(struct stream *stream, u64 value, size_t size);

int add_sysfs_files(struct fake_pmu *fake);

/* A line in /proc/fake_trace. Writing to that file empties it, and resets the settings. */
void log_line(const char *format, ...) __printf(1, 2);
int log_init(void);

/* Module parameters that a scenario may set. */
struct settings {
    unsigned int rate;      /* bytes for each millisecond that a traced task runs */
    bool patient;           /* wait for the reader, so that a busy host cannot cause loss */
    bool split;             /* end a transfer anywhere, not only between packets */
    bool silent;            /* fill the ring without saying TRUNCATED */
    bool blank;             /* only move the head, which like real hardware costs the CPU nothing */
    bool broken;            /* fail at every start */
    bool framed;            /* CoreSight's default sinks give frames */
    unsigned long copy_aux; /* the address of perf_output_copy_aux, which is not exported */
    unsigned int hw_id;     /* announce CoreSight's trace IDs: 1 in version 0, 2 in version 0.1 */
};

extern struct settings settings;
