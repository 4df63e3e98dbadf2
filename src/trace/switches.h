/*
 * Which thread ran on each CPU, and when, from the SWITCH, SWITCH_CPU_WIDE and ITRACE_START
 * records. A trace is enabled a little before the switch-in record is written, so a thread's
 * interval starts at the previous switch-out on its CPU.
 */
#pragma once

#include "src/perfdata/reader.h"
#include "src/util/hashmap.h"

enum { SWITCHES_RECORD_LIMIT = 32 * 1024 * 1024 };

/* It lasts until the next interval starts. Both IDs are -1 if the thread is not known. */
struct run_interval {
    uint64_t start;
    int32_t pid, tid;
    uint64_t last_seen; /* the time of its thread's last record within it, or 0 */
};

/* By time. There is at least one interval, and the first starts at 0. */
typedef ARRAY_OF(struct run_interval) run_interval_list;

struct cpu_switches {
    int32_t key; /* the CPU */
    run_interval_list intervals;
    ARRAY_OF(struct switch_event) events; /* until switches_finish() */
};

/* A zeroed struct is empty. */
struct switches {
    HASHMAP_OF(struct cpu_switches) cpus;
    bool has_switch_records;
    uint64_t records;
    uint64_t dropped_records; /* those past SWITCHES_RECORD_LIMIT, after which no thread is known */
    uint64_t first_dropped_time;
};

/* Also takes EXIT and LOST, and ignores other records and those without a CPU or a time. */
void switches_add_record(struct switches *switches, const struct record *record,
                         const struct sample_id *sample_id);

/*
 * Call this after the last record. The kernel writes ITRACE_START only for the first thread on each
 * CPU, so without switch records a thread is known only if the recording has no other.
 */
void switches_finish(struct switches *switches, bool has_one_thread);
void switches_free(struct switches *switches);

/* A CPU without records has a single interval, of an unknown thread. */
const run_interval_list *switches_of_cpu(const struct switches *switches, int32_t cpu);

/* The index of the interval that holds the time. */
size_t switches_find(const run_interval_list *intervals, uint64_t time);

/* The CPU on which the thread was last seen in an interval that starts by that time, or -1. */
int32_t switches_last_cpu(const struct switches *switches, int32_t tid, uint64_t time);
