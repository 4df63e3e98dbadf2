/*
 * Opens the file behind a mapping. The file at the mapping's path may be another file: the process
 * may be in a container or a chroot, and the file may have been replaced.
 */
#pragma once

#include "src/os/procfs.h"
#include "src/perfdata/kernel_records.h"

struct mapped_file {
    pid_t tid; /* of a thread that had the mapping; the thread may have ended */
    struct address_range range;
    char *path;
};

/* These return a descriptor, or -1. */

int mapped_file_open_by_id(const struct mapped_file *file, const struct build_id *id);

/* Looks under the root of every process, because a container outlives its short-lived programs. */
int mapped_file_search_by_id(const struct mapped_file *file, const struct build_id *id);

/* Opens the inode that `mmap` names. The file may have been rewritten in place since. */
int mapped_file_open_by_inode(const struct mapped_file *file, const struct mmap_record *mmap);

/* Whether the thread still has the inode of `mmap` mapped at the same address. */
bool mapped_file_is_still_mapped(const struct mmap_record *mmap);
