/* Synthesizes COMM and MMAP2 records from /proc. */
#include "src/capture/output/synth_tasks.h"

#include "pmu/base/text.h"

#include <errno.h>
#include <limits.h>
#include <sys/mman.h>

static size_t begin_for_task(struct buffer *records, uint32_t type, uint16_t misc,
                             const struct sample_id *sample_id)
{
    const size_t start = record_begin(records, type, PERF_RECORD_MISC_USER | misc);

    buffer_put_u32(records, (uint32_t)sample_id->pid);
    buffer_put_u32(records, (uint32_t)sample_id->tid);
    return start;
}

void put_mapping(struct buffer *records, const struct code_mapping *mapping, uint64_t sample_type,
                 const struct sample_id *sample_id, struct mapped_files *files)
{
    const uint16_t misc = mapping->protection & PROT_EXEC ? 0 : PERF_RECORD_MISC_MMAP_DATA;
    const size_t start = begin_for_task(records, PERF_RECORD_MMAP2, misc, sample_id);
    AUTO_FREE char *path = xstrndup(*mapping->path ? mapping->path : "//anon", PATH_MAX - 1);

    buffer_put_u64(records, mapping->range.start);
    buffer_put_u64(records, mapping->range.end - mapping->range.start);
    buffer_put_u64(records, mapping->offset);
    buffer_put_u32(records, mapping->major);
    buffer_put_u32(records, mapping->minor);
    buffer_put_u64(records, mapping->inode);
    buffer_put_u64(records, 0); /* the inode's generation */
    buffer_put_u32(records, mapping->protection);
    buffer_put_u32(records, mapping->shared ? MAP_SHARED : MAP_PRIVATE);
    buffer_put_padded_text(records, path, RECORD_ALIGNMENT);
    sample_id_put(records, sample_type, sample_id);
    record_end(records, start);
    mapped_files_add(files, records->bytes + start, MAPPING_FROM_PROC);
}

static void put_comm(struct buffer *records, pid_t pid, pid_t tid, uint64_t sample_type)
{
    const struct sample_id sample_id = {.pid = pid, .tid = tid};
    AUTO_FREE char *name = procfs_read(tid, "comm");

    if (name) {
        const size_t start = begin_for_task(records, PERF_RECORD_COMM, 0, &sample_id);

        buffer_put_padded_text(records, name, RECORD_ALIGNMENT);
        sample_id_put(records, sample_type, &sample_id);
        record_end(records, start);
    }
}

bool put_process(struct buffer *records, pid_t pid, uint64_t sample_type, bool with_data,
                 struct mapped_files *files)
{
    pid_list threads = procfs_threads(pid);
    code_mapping_list mappings;
    struct sample_id owner = {.pid = pid, .tid = pid};
    bool permitted =
        procfs_mappings(pid, with_data, &mappings) || (errno != EACCES && errno != EPERM);

    put_comm(records, pid, pid, sample_type);
    array_each (tid, &threads) {
        if (*tid == pid)
            continue;
        put_comm(records, pid, *tid, sample_type);
        /* A thread group leader that has exited shows no mappings. */
        if (permitted && !mappings.count && procfs_mappings(*tid, with_data, &mappings))
            owner.tid = *tid;
    }
    array_each (mapping, &mappings)
        put_mapping(records, mapping, sample_type, &owner, files);
    code_mappings_free(&mappings);
    free(threads.items);
    return permitted;
}
