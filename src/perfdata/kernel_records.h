/*
 * The one parser for each of the kernel's records, whether the record comes from a ring or a file.
 * Each takes the record's body, and returns false if the body is too short.
 */
#pragma once

#include "src/perfdata/format.h"
#include "src/util/bytes.h"

/* PERF_RECORD_MMAP and PERF_RECORD_MMAP2. The fields that a record does not have are 0. */
struct mmap_record {
    int32_t pid, tid;
    uint64_t start, size, offset;
    uint32_t major, minor; /* MMAP2 has either the device and inode, or a build ID */
    uint64_t inode;
    uint32_t generation;
    uint32_t fingerprint; /* see mmap2_record_set_fingerprint() */
    struct build_id build_id;
    uint32_t protection, flags;
    bool is_data;       /* the mapping is not executable */
    struct cursor path; /* for cursor_text() */
};

bool mmap_record_parse(uint32_t type, uint16_t misc, struct cursor body, struct mmap_record *mmap);

/* Puts the ID in place of the device and inode of a whole MMAP2 record, as attr.build_id does. */
void mmap2_record_set_build_id(uint8_t *record, const struct build_id *id);

/*
 * For a record without a build ID. The kernel's inode generation has 32 bits, and this goes in the
 * upper half of that field. perf only compares the field, to tell files apart.
 */
void mmap2_record_set_fingerprint(uint8_t *record, uint32_t fingerprint);

struct comm_record {
    int32_t pid, tid;
    bool is_exec;
    struct cursor name; /* for cursor_text() */
};

bool comm_record_parse(uint16_t misc, struct cursor body, struct comm_record *comm);

/* PERF_RECORD_FORK and PERF_RECORD_EXIT. */
struct task_record {
    int32_t pid, parent_pid;
    int32_t tid, parent_tid;
    uint64_t time;
};

bool task_record_parse(struct cursor body, struct task_record *task);

struct aux_record {
    uint64_t offset, size;
    uint64_t flags; /* PERF_AUX_FLAG_* */
};

bool aux_record_parse(struct cursor body, struct aux_record *aux);

/* PERF_RECORD_SWITCH and its CPU-wide form. The sample_id names the task that switches. */
struct switch_record {
    bool is_out;
    bool is_preempted;
    int32_t other_pid, other_tid; /* the next or previous task; -1 unless the record is CPU-wide */
};

bool switch_record_parse(uint32_t type, uint16_t misc, struct cursor body,
                         struct switch_record *context_switch);

struct itrace_start_record {
    int32_t pid, tid;
};

bool itrace_start_record_parse(struct cursor body, struct itrace_start_record *start);

/* Kernel code that was modified at run time. */
struct text_poke_record {
    uint64_t address;
    struct cursor old_bytes, new_bytes;
};

bool text_poke_record_parse(struct cursor body, struct text_poke_record *poke);

/* These records hold one value, which is 0 if the body is too short. */
uint64_t lost_record_count(struct cursor body);
/* Samples that a BPF filter dropped on purpose are not counted. */
uint64_t lost_samples_record_count(uint16_t misc, struct cursor body);
uint64_t hw_id_record_value(struct cursor body);
