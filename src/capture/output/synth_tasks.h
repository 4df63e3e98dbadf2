/* The records that the kernel would have made for what ran before the recording began. */
#pragma once

#include "src/capture/output/build_ids.h"
#include "src/perfdata/records.h"

/* An MMAP2 record. `trailer` names the task. The file is noted in `files`. */
void put_mapping(struct buffer *records, const struct code_mapping *mapping, uint64_t sample_type,
                 const struct trailer *trailer, struct mapped_files *files);

/* The names of a process's threads, and its code. False if it may not read the latter. */
bool put_process(struct buffer *records, pid_t pid, uint64_t sample_type,
                 struct mapped_files *files);
