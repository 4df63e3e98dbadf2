/* What /proc says about processes that already run. */
#pragma once

#include "pmu/base/array.h"

#include <sys/types.h>

typedef ARRAY_OF(pid_t) pid_list;

/* The caller frees each list's items. Both are in rising order, and empty for what has gone. */
pid_list all_processes(void);
pid_list process_threads(pid_t pid);

/* The process that a thread belongs to, or 0 if there is no such thread. */
pid_t process_of(pid_t tid);

/* A zombie has ended too. */
bool thread_has_ended(pid_t tid);
bool process_has_ended(pid_t pid);

struct thread_activity {
    bool is_busy;   /* it runs, or waits in the kernel where no signal ends the wait */
    uint64_t ticks; /* of CPU time */
};

struct thread_activity thread_activity(pid_t tid);

/* A file of a thread's, without its newline, for the caller to free; or NULL. */
char *thread_read(pid_t tid, const char *name);

struct address_range {
    uint64_t start;
    uint64_t end;
};

/* A mapping that holds code. */
struct code_mapping {
    struct address_range range;
    uint64_t offset;
    uint32_t major, minor;
    uint64_t inode;
    uint32_t protection; /* PROT_* */
    bool shared;
    char *path; /* "" if it has no name */
};

typedef ARRAY_OF(struct code_mapping) code_mapping_list;

/* Reads a line of /proc/PID/maps. False unless it is executable; else the caller frees the path. */
bool code_mapping_parse(const char *line, struct code_mapping *mapping);

/* False, with errno set, if they cannot be read. Call code_mappings_free() in any case. */
bool process_mappings(pid_t tid, code_mapping_list *mappings);
void code_mappings_free(code_mapping_list *mappings);

/* Where a place in a file lies in the thread's memory, or 0. */
uint64_t process_address_of(pid_t tid, const char *path, uint64_t offset);
