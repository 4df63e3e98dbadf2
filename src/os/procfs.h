/* Reads the state of running processes from /proc. */
#pragma once

#include "pmu/base/array.h"

#include <sys/types.h>

typedef ARRAY_OF(pid_t) pid_list;

/* The lists are sorted, and empty for a process that has gone. The caller frees the items. */
pid_list procfs_processes(void);
pid_list procfs_threads(pid_t pid);

/* The process that a thread belongs to, or 0 if there is no such thread. */
pid_t procfs_process_of(pid_t tid);

/* A zombie counts as ended. */
bool procfs_thread_has_ended(pid_t tid);
bool procfs_process_has_ended(pid_t pid);

/* How a process ended. This can be read only while the process is a zombie. */
struct process_exit {
    int wait_status;     /* 0 also if it is unknown */
    bool leader_crashed; /* its first thread got a signal whose action is a core dump */
};

struct process_exit procfs_exit(pid_t pid);

/* 0 if there is no such process. */
pid_t procfs_parent_of(pid_t pid);

/* Whether the thread exists and has not begun to exit. */
bool procfs_thread_is_alive(pid_t tid);

/* Signal N is bit N - 1. Both masks are empty if there is no such thread. */
struct signal_masks {
    uint64_t caught;
    uint64_t ignored;
};

struct signal_masks procfs_signal_masks(pid_t tid);

struct thread_activity {
    bool is_busy;   /* in state R (running) or D (uninterruptible sleep) */
    uint64_t ticks; /* of CPU time */
};

struct thread_activity procfs_thread_activity(pid_t tid);

/*
 * A file in the thread's /proc directory, without its newline, or NULL. The caller frees the text.
 */
char *procfs_read(pid_t tid, const char *name);

struct address_range {
    uint64_t start;
    uint64_t end;
};

/* A mapping, which is executable unless it comes from procfs_mappings(). */
struct code_mapping {
    struct address_range range;
    uint64_t offset;
    uint32_t major, minor;
    uint64_t inode;
    uint32_t protection; /* PROT_* */
    bool shared;
    char *path; /* "" for an anonymous mapping */
};

typedef ARRAY_OF(struct code_mapping) code_mapping_list;

/*
 * Parses a line of /proc/PID/maps. Returns true for an executable mapping, whose path the caller
 * then frees.
 */
bool code_mapping_parse(const char *line, struct code_mapping *mapping);

/* Returns false, with errno set, on failure. Call code_mappings_free() in any case. */
bool procfs_code_mappings(pid_t tid, code_mapping_list *mappings);
/* The same; `with_data` includes the mappings that are not executable. */
bool procfs_mappings(pid_t tid, bool with_data, code_mapping_list *mappings);
void code_mappings_free(code_mapping_list *mappings);

/* The address at which the thread has mapped this offset of the file, or 0. */
uint64_t procfs_address_of(pid_t tid, const char *path, uint64_t offset);
