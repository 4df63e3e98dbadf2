/* Adds and removes tasks, and writes the sideband records that go with that. */
#include "src/capture/soft/task.h"

#include "src/capture/soft/ptrace/exec.h"

#include <sys/syscall.h>
#include <unistd.h>

struct soft_task *task_find(const struct tracer *tracer, pid_t tid)
{
    array_each (task, &tracer->tasks) {
        if ((*task)->tid == tid)
            return *task;
    }
    return NULL;
}

static struct soft_process *find_process(const struct tracer *tracer, pid_t pid)
{
    array_each (process, &tracer->processes) {
        if (process->pid == pid)
            return process;
    }
    return NULL;
}

struct soft_task *task_add(struct tracer *tracer, struct thread_id id,
                           const struct soft_task *parent)
{
    const struct plan *plan = tracer->session->plan;
    const struct event_config *config = &plan_trace_event(plan)->config;
    struct soft_task *task = xcalloc(1, sizeof *task);

    *task = (struct soft_task){.tid = id.tid,
                               .pid = id.pid,
                               .is_selected = plan->target.kind != TARGET_THREADS,
                               .log.is_paused = parent ? parent->log.is_paused
                                                       : config->aux_action == AUX_START_PAUSED};
    array_each (tid, &plan->target.ids)
        task->is_selected |= *tid == id.tid;
    pt_encoder_init(&task->encoder, plan->family->ops.sync_period(config),
                    !event_config_get(config, "noretcomp"));
    task->encoder.time = soft_output_time(&tracer->output);
    *array_push(&tracer->tasks) = task;
    soft_snapshot_limit_ended(&tracer->snapshot);

    if (!find_process(tracer, id.pid))
        *array_push(&tracer->processes) = (struct soft_process){
            id.pid,
            id.pid == tracer->session->child->pid ? -1 : (int)syscall(SYS_pidfd_open, id.pid, 0)};
    return task;
}

bool task_join(struct soft_task *task, struct address_space *space, uint32_t slot)
{
    struct thread_slot *place = address_space_slot(space, slot);

    if (!place)
        return false;
    place->task = task;
    task->space = space;
    task->area = place->area;
    task->slot = slot;
    log_reader_begin(&task->log);
    task->encoder.return_count = 0;
    return true;
}

void task_part(struct tracer *tracer, struct soft_task *task)
{
    if (!task->space)
        return;
    soft_samples_drain(tracer);
    log_reader_drain(tracer, task);
    log_reader_end(task);
    task->space->slots.items[task->slot].task = NULL;
    task->space = NULL;
    task->area = NULL;
}

void task_flush_trace(struct tracer *tracer, struct soft_task *task)
{
    task->stream.tid = task->tid;
    if (tracer->session->plan->context.mode == MODE_SNAPSHOT)
        soft_snapshot_trim(&tracer->snapshot, &task->stream, &task->encoder.packets);
    else
        soft_output_packets(&tracer->output, &task->stream, &task->encoder.packets);
}

void task_remove(struct tracer *tracer, struct soft_task *task)
{
    task_part(tracer, task);
    task_flush_trace(tracer, task);
    if (task->encoder.packets.size)
        soft_snapshot_keep_ended(&tracer->snapshot,
                                 (struct ended_thread){task->stream, task->encoder.packets,
                                                       task->importance,
                                                       soft_output_time(&tracer->output)});
    else
        buffer_free(&task->encoder.packets);
    array_each (slot, &tracer->tasks) {
        if (*slot == task)
            *slot = tracer->tasks.items[--tracer->tasks.count];
    }

    /* perf drops a process's maps at the main thread's EXIT record, so that record comes last. */
    if (task->tid != task->pid)
        soft_output_exit(&tracer->output, task_id(task));
    if (task->child_space)
        address_space_destroy(task->child_space);
    free(task->mappings.items);
    free(task);
}

void tasks_drain_space(struct tracer *tracer, const struct address_space *space)
{
    array_each (slot, &space->slots) {
        if (slot->task)
            log_reader_drain(tracer, slot->task);
    }
}

/* In every thread, a decoder must see the trace so far, then the MMAP2 records, then the rest. */
void task_report_mappings(struct tracer *tracer, const struct soft_task *task)
{
    struct address_space *space = task->space;

    if (!space->map.unreported.count)
        return;
    tasks_drain_space(tracer, space);
    array_each (mapping, &space->map.unreported)
        soft_output_mapping(&tracer->output, task_id(task), mapping);
    code_mappings_free(&space->map.unreported);
    space->map.unreported = (code_mapping_list){0};
    space->last_mapping_time = soft_output_time(&tracer->output);
    array_each (slot, &space->slots) {
        if (slot->task && slot->task->encoder.on) {
            slot->task->encoder.time = space->last_mapping_time;
            pt_encoder_timestamp(&slot->task->encoder);
        }
    }
}

void tasks_close_space(struct tracer *tracer, struct address_space *space)
{
    soft_samples_drain(tracer);
    array_each (slot, &space->slots) {
        if (slot->task && slot->task->is_seized)
            exec_cancel(slot->task);
        if (slot->task && slot->task->is_seized)
            task_part(tracer, slot->task); /* the exec has succeeded meanwhile */
        else if (slot->task)
            task_remove(tracer, slot->task);
    }
    array_each (entry, &tracer->spaces) {
        if (*entry == space)
            *entry = tracer->spaces.items[--tracer->spaces.count];
    }
    address_space_destroy(space);
}

void tasks_end_program(struct tracer *tracer, pid_t pid, struct soft_task *survivor)
{
    if (survivor)
        task_part(tracer, survivor);
    for (size_t i = tracer->tasks.count; i-- > 0;) {
        if (tracer->tasks.items[i]->pid == pid && tracer->tasks.items[i] != survivor)
            task_remove(tracer, tracer->tasks.items[i]);
    }
    for (size_t i = tracer->spaces.count; i-- > 0;) {
        if (tracer->spaces.items[i]->pid == pid)
            tasks_close_space(tracer, tracer->spaces.items[i]);
    }
}

void tasks_end_process(struct tracer *tracer, pid_t pid)
{
    struct soft_process *process = find_process(tracer, pid);

    if (!process)
        return;
    tasks_end_program(tracer, pid, NULL);
    soft_output_exit(&tracer->output, (struct thread_id){pid, pid});
    if (process->pidfd >= 0)
        close(process->pidfd);
    *process = tracer->processes.items[--tracer->processes.count];
}
