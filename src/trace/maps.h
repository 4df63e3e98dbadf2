/*
 * Which code each process had at which address, and when. A process image is the address space
 * that a pid has from one fork or exec to the next. After maps_finish(), threads may share the
 * maps.
 *
 * Records may arrive in any order. A record without a time counts from the start, and ends nothing:
 * where such records put different code at one address, the address is ambiguous.
 */
#pragma once

#include "src/perfdata/reader.h"
#include "src/trace/mapping_tree.h"

enum {
    KERNEL_PID = -1, /* as the records have it */
    ANY_PID = -2,    /* for an address whose process is not known */

    MAPS_RECORD_LIMIT = 1024 * 1024, /* executable mappings, forks and execs together */
    MAPS_IMAGE_LIMIT = 1024,         /* the process images that one search may have to read */
};

/* Both ends are inclusive. */
struct time_range {
    uint64_t from, to;
};

#define ANY_TIME ((struct time_range){0, UINT64_MAX})

enum maps_status {
    MAPS_FOUND,
    MAPS_UNMAPPED,   /* nothing was mapped there */
    MAPS_AMBIGUOUS,  /* different code was there within the range, or in different processes */
    MAPS_PAST_LIMIT, /* the answer needs more than one of the limits above allows */
};

struct maps_result {
    enum maps_status status;
    const struct mapping *mapping; /* NULL unless it was found */

    /* The result is the same from `start` up to `end`. Other code may cover the mapping's rest. */
    uint64_t start, end;
};

/* A zeroed struct is empty. */
struct maps {
    struct binary_table binaries;
    mapping_list mappings;
    uint64_t dropped_records; /* those past MAPS_RECORD_LIMIT, or past the memory for paths */

    /* The rest is private. */
    uint64_t first_dropped_time;
    ARRAY_OF(struct maps_event) events;
    ARRAY_OF(struct process_image) images;
    ARRAY_OF(struct process_moment) image_starts, changes;
    struct mapping_tree tree;
};

/* Takes MMAP, MMAP2, COMM and FORK, and ignores other records. `time` is 0 if there is none. */
void maps_add_record(struct maps *maps, const struct record *record, uint64_t time);

/* Call this after the last record, and before any search. */
void maps_finish(struct maps *maps, const struct metadata *metadata);
void maps_free(struct maps *maps);

/*
 * The code that the process had at the address within the range, or else the kernel's code there.
 * A trace's clock lags a little, so the first mapping at an address counts from its image's start.
 */
struct maps_result maps_find(const struct maps *maps, int32_t pid, struct time_range range,
                             uint64_t address);

/*
 * The first time after `time` at which maps_find() may give another result for some address of the
 * process, or UINT64_MAX. That takes an exec, a reuse of the pid, or a mapping over other code.
 */
uint64_t maps_next_change(const struct maps *maps, int32_t pid, uint64_t time);

/* A number for the process's address space at that time, which an exec changes. */
uint32_t maps_image_at(const struct maps *maps, int32_t pid, uint64_t time);

/* The position of an address in the mapping's dso. */
static inline uint64_t mapping_dso_offset(const struct mapping *mapping, uint64_t address)
{
    return mapping->binary->kind == BINARY_KERNEL ? address
                                                  : address - mapping->start + mapping->offset;
}
