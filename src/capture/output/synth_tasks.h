/* Synthesizes the kernel's records for tasks and mappings that are older than the recording. */
#pragma once

#include "src/capture/output/build_ids.h"
#include "src/perfdata/records.h"

/*
 * Adds an MMAP2 record with the file's build ID, and notes the file in `files`. The thread in
 * `sample_id` must have the mapping at the time of the call.
 */
void put_mapping(struct buffer *records, const struct code_mapping *mapping, uint64_t sample_type,
                 const struct sample_id *sample_id, struct mapped_files *files);

/*
 * Adds a process's COMM and MMAP2 records; `with_data` includes the mappings that are not
 * executable. Returns false if reading its mappings is not permitted.
 */
bool put_process(struct buffer *records, pid_t pid, uint64_t sample_type, bool with_data,
                 struct mapped_files *files);
