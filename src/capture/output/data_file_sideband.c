/* Writes sideband records to the open file, or holds them until a snapshot is taken. */
#include "src/capture/output/data_file.h"
#include "src/capture/output/synth_tasks.h"

#include <stdatomic.h>

/*
 * A FINISHED_ROUND record tells a reader that no older record follows, so there is only one after
 * each release.
 */
static bool hold(struct data_file *file, const struct perf_event_header *header)
{
    const struct cursor body = {.bytes = (const uint8_t *)(header + 1),
                                .left = header->size - sizeof *header};

    if (header->type == RECORD_FINISHED_ROUND)
        return !atomic_exchange(&file->may_end_round, false);
    if (header->type == PERF_RECORD_LOST)
        file->has_lost_records = true;
    return task_backlog_add(&file->backlog, header, body);
}

void data_file_append_sideband(struct data_file *file, const struct buffer *records)
{
    struct buffer rest = {0};

    for (size_t offset = 0; file->holds_sideband && offset < records->size;) {
        const struct perf_event_header *header = (const void *)(records->bytes + offset);

        if (!hold(file, header))
            buffer_put(&rest, header, header->size);
        offset += header->size;
    }
    writer_append(file->writer, span_of(file->holds_sideband ? &rest : records));
    buffer_free(&rest);
}

void data_file_release_sideband(struct data_file *file)
{
    struct buffer records = {0};

    task_backlog_store(&file->backlog, !file->has_released, &records);
    writer_append(file->writer, span_of(&records));
    buffer_free(&records);
    file->has_released = true;
    file->may_end_round = true;
}

void data_file_add_processes(struct data_file *file)
{
    const struct plan *plan = file->spec.plan;
    pid_list processes = procfs_processes();
    struct buffer records = {0};
    size_t hidden = 0;

    array_each (pid, &processes) {
        if (plan->target.kind != TARGET_ALL_TASKS && !pid_set_has(&file->processes, *pid))
            continue;
        hidden += !put_process(&records, *pid, plan_sample_id_type(plan),
                               plan->options->sample_address.on, &file->files);
        if (file->finished)
            writer_append(file->writer, span_of(&records));
        else
            data_file_append_sideband(file, &records);
        records.size = 0;
    }
    if (hidden && !file->finished)
        data_file_add_gap(
            file, &(struct known_gap){
                      .kind = "hidden_maps",
                      .text = "the maps of running processes were hidden, so their code is unknown",
                      .remedy = "Run as root",
                      .count = hidden,
                      .cpu = -1,
                      .tid = -1});
    buffer_free(&records);
    free(processes.items);
}
