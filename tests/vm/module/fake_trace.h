/*
 * Trace hardware that is not there. Linux's own drivers program these register-level models, which
 * write invented, numbered packets. docs/testing.md describes the whole.
 */
#pragma once

#include "hooks.h"

enum {
    UNIT_LIMIT = 256,
    SEQUENCE_GAP = 1000000, /* the jump in the numbering that stands for lost trace */
};

/* One AUX ring and the trace in it. Inherited events write into their parent's. */
struct stream {
    struct list_head link;
    const struct watched_pmu *pmu;
    struct perf_buffer *buffer;
    void *private; /* the driver's */
    struct perf_event_attr attr;
    int cpu;
    void **pages;
    size_t ring_size;
    bool overwrite;

    u64 sequence;
    u64 written; /* by the model */
    u64 synced_at;
    u8 unit[UNIT_LIMIT]; /* the packets that the model writes next */
    size_t unit_size;

    /* What the driver handed over, for the test to compare the file with. */
    u64 bytes;
    u32 crc;
    unsigned int stalls;
    bool stalled;
    bool overran; /* the driver let the model write past aux_tail */
};

/* One model's trace unit on one CPU. A timer drives it while its driver has a ring open. */
struct tracer {
    const struct model *model;
    struct stream *stream; /* NULL between perf_aux_output_end() and the next begin */
    size_t pending;        /* bytes since that begin */
    bool is_exact;         /* the limit of a step may not be passed */
    struct hrtimer timer;
};

struct model {
    const char *name; /* how the names of its PMUs start */
    int (*init)(void);
    void (*reset)(void); /* the settings may describe another machine now */

    /* Writes a few packets, and raises the interrupts that are due. False if trace is off. */
    bool (*step)(struct tracer *tracer, size_t limit);

    struct tracer tracers[GUEST_CPUS];
};

extern struct model pt_model, bts_model, ptt_model, spe_model, etm_model, pmcu_model;

/* main.c */
struct model *model_of_pmu(const char *name);
void models_reset(void);

/* watch.c */
struct watched_pmu {
    struct pmu *pmu;
    struct pmu original; /* the driver's callbacks */
    struct model *model;
    char name[32];
};

/* stream.c */
void stream_add(const struct stream *fields);
void stream_remove(struct stream *stream);
struct stream *stream_find(const struct perf_buffer *buffer, const void *private);
u8 *stream_ring_at(const struct stream *stream, u64 position);
void stream_commit(struct stream *stream, size_t size);
void stream_lose(struct stream *stream);
bool stream_awaits_reader(const struct stream *stream);
void stream_check_overrun(struct stream *stream, size_t pending);
void unit_add(struct stream *stream, const void *bytes, size_t size);
void unit_add_le(struct stream *stream, u64 value, size_t size);

/* tracer.c */
void tracer_init(struct model *model);
void tracer_open(struct model *model, struct stream *stream);
void tracer_close(struct model *model);
void tracer_count(struct tracer *tracer, size_t size);
void tracer_emit_unit(struct tracer *tracer);
size_t tracer_emit(struct model *model, size_t size);
bool tracer_is_within(unsigned long first, unsigned long last);

/*
 * control.c: a line in /proc/fake_trace. Writing to that file empties it, and resets the settings.
 */
void log_line(const char *format, ...) __printf(1, 2);
int log_init(void);

enum race { NO_RACE, RACE_WITH_STOP, RACE_WITH_START };

/* Module parameters that a scenario may set. */
struct settings {
    unsigned int rate; /* bytes for each millisecond that a traced task runs */
    bool patient;      /* wait for the reader, so that a busy host cannot cause loss */
    bool split;        /* PT's PMI, and the limit of SPE and TRBE, may come inside a packet */
    bool blank;        /* PT only moves its pointer, which like hardware costs the CPU nothing */
    bool collisions;   /* SPE's samples collide */
    bool broken;       /* a debugger has claimed the CoreSight tracers, so every start fails */

    /* An enum race: a CoreSight tracer that stops waits a little for the other CPU's tracer. */
    unsigned int racing;
    /* CoreSight's default sinks: 0 for TRBEs, 1 for a shared ETR, 2 for an ETR on each CPU. */
    unsigned int framed;
    /*
     * AUX_OUTPUT_HW_ID records: 2 as the driver writes them, 1 as in Linux 6.6, 0 none as in 6.1.
     */
    unsigned int hw_id;
    unsigned int trace_id; /* if not 0, every CPU prefers this ID, as CPUs beyond the 48th do */

    /* A driver reads these when it is loaded, so `reload` must follow. */
    unsigned int pt_model;
    unsigned int pt_cpuid[4]; /* leaf 0x14: EBX and ECX, then EAX and EBX of subleaf 1 */
    unsigned int spe_version; /* PMSVer: 1 for SPEv1.0 */
};

extern struct settings settings;
