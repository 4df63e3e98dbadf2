/* Which code each process had where, from the map and task records. */
#pragma once

#include "src/perfdata/reader.h"

enum {
    KERNEL_PID = -1, /* as the records have it */
    ANY_PID = -2,    /* for an address whose process is not known */
};

/* A file, or the name of a mapping that has none. */
struct binary {
    char *path;
    struct recorded_id id;
    bool in_kernel;
};

struct mapping {
    int32_t pid;
    uint32_t order; /* in the recording */
    uint64_t start;
    uint64_t size;
    uint64_t offset;
    const struct binary *binary;
};

struct task {
    int32_t tid;
    int32_t pid;
    int32_t parent; /* the process that it was forked from, or `pid` */
};

/* A zeroed one is empty. Past fixed limits it takes no more, and addresses then lack names. */
struct maps {
    ARRAY_OF(struct binary *) binaries;
    ARRAY_OF(struct mapping) mappings;
    ARRAY_OF(struct task) tasks;
    uint64_t generated; /* mappings of code that no file holds */
    void *binary_tree;
    size_t path_bytes;
};

/* Takes MMAP, MMAP2, COMM and FORK. */
void maps_add_record(struct maps *maps, const struct record *record);

/* After the last record, and before any of the searches. */
void maps_settle(struct maps *maps, const struct metadata *metadata);
void maps_free(struct maps *maps);

int32_t maps_pid_of(const struct maps *maps, int32_t tid);

/* NULL if there is none, or if for ANY_PID the processes have different code there. */
const struct mapping *maps_find(const struct maps *maps, int32_t pid, uint64_t address);

bool binary_has_id(const struct binary *binary);
