#include "src/capture/output/synth_tasks.h"

#include "pmu/base/text.h"

#include <errno.h>
#include <limits.h>
#include <sys/mman.h>

static size_t begin_for_task(struct buffer *records, uint32_t type, const struct trailer *trailer)
{
    const size_t start = record_begin(records, type, PERF_RECORD_MISC_USER);

    put_u32(records, (uint32_t)trailer->pid);
    put_u32(records, (uint32_t)trailer->tid);
    return start;
}

void put_mapping(struct buffer *records, const struct code_mapping *mapping, uint64_t sample_type,
                 const struct trailer *trailer, struct mapped_files *files)
{
    const size_t start = begin_for_task(records, PERF_RECORD_MMAP2, trailer);
    const size_t body = start + sizeof(struct perf_event_header);
    AUTO_FREE char *path = xstrndup(*mapping->path ? mapping->path : "//anon", PATH_MAX - 1);

    put_u64(records, mapping->range.start);
    put_u64(records, mapping->range.end - mapping->range.start);
    put_u64(records, mapping->offset);
    put_u32(records, mapping->major);
    put_u32(records, mapping->minor);
    put_u64(records, mapping->inode);
    put_u64(records, 0); /* the inode's generation */
    put_u32(records, mapping->protection);
    put_u32(records, mapping->shared ? MAP_SHARED : MAP_PRIVATE);
    put_padded_text(records, path, RECORD_ALIGNMENT);
    mapped_files_add(files,
                     (struct cursor){.bytes = records->bytes + body, .left = records->size - body});
    put_trailer(records, sample_type, trailer);
    record_end(records, start);
}

static void put_name(struct buffer *records, pid_t pid, pid_t tid, uint64_t sample_type)
{
    const struct trailer trailer = {.pid = pid, .tid = tid};
    AUTO_FREE char *name = thread_read(tid, "comm");

    if (name) {
        const size_t start = begin_for_task(records, PERF_RECORD_COMM, &trailer);

        put_padded_text(records, name, RECORD_ALIGNMENT);
        put_trailer(records, sample_type, &trailer);
        record_end(records, start);
    }
}

bool put_process(struct buffer *records, pid_t pid, uint64_t sample_type,
                 struct mapped_files *files)
{
    pid_list threads = process_threads(pid);
    code_mapping_list mappings;
    bool permitted = process_mappings(pid, &mappings) || (errno != EACCES && errno != EPERM);

    put_name(records, pid, pid, sample_type);
    array_each (tid, &threads) {
        if (*tid == pid)
            continue;
        put_name(records, pid, *tid, sample_type);
        /* A first thread that has ended shows no memory. */
        if (permitted && !mappings.count)
            process_mappings(*tid, &mappings);
    }
    array_each (mapping, &mappings)
        put_mapping(records, mapping, sample_type, &(struct trailer){.pid = pid, .tid = pid},
                    files);
    code_mappings_free(&mappings);
    free(threads.items);
    return permitted;
}
