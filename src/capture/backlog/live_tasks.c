/* Replays task records, and frees each record once a later record has made it obsolete. */
#include "src/capture/backlog/live_tasks.h"

#include "src/perfdata/kernel_records.h"

#include <sys/param.h>

/* The kernel reports no munmap(), so a JIT compiler's mappings would pile up without end. */
enum { MAPPINGS_BEFORE_PRUNING = 4096, ANONYMOUS_MAPPING_LIMIT = 2048 };

static void replace(struct held_record *slot, struct held_record record)
{
    free(slot->header);
    *slot = record;
}

static void forget_image(struct live_process *process)
{
    array_each (mapping, &process->mappings)
        free(mapping->header);
    free(process->mappings.items);
    free(process->exec.header);
    *process = (struct live_process){.key = process->key, .threads = process->threads};
}

static void end_thread(struct live_tasks *tasks, struct live_thread *thread)
{
    if (!thread || !thread->is_alive)
        return;

    struct live_process *process = hashmap_get(&tasks->processes, &thread->pid);
    if (--process->threads == 0)
        forget_image(process);
    free(thread->fork.header);
    free(thread->name.header);
    *thread = (struct live_thread){.key = thread->key};
}

static struct live_thread *get_thread(struct live_tasks *tasks, int32_t pid, int32_t tid)
{
    struct live_thread *thread = hashmap_get(&tasks->threads, &tid);

    if (thread->is_alive && thread->pid == pid)
        return thread;
    end_thread(tasks, thread);
    thread->pid = pid;
    thread->is_alive = true;
    hashmap_get(&tasks->processes, &pid)->threads++;
    return thread;
}

/* A parent's COMM or MMAP2 record, as if the child had made it at its fork. */
static struct held_record inherit(const struct live_tasks *tasks, const struct held_record *parents,
                                  const struct held_record *fork, const struct task_record *child)
{
    const struct cursor body = held_record_body(parents);
    const size_t ids_size = 2 * sizeof(uint32_t);
    struct sample_id sample_id = sample_id_parse(held_record_body(fork), tasks->sample_type);
    struct buffer copy = {0};
    const uint16_t misc = parents->header->type == PERF_RECORD_COMM ? 0 : parents->header->misc;
    struct held_record record = *fork;

    sample_id.pid = child->pid;
    sample_id.tid = child->tid;
    record_begin(&copy, parents->header->type, misc);
    buffer_put_u32(&copy, (uint32_t)child->pid);
    buffer_put_u32(&copy, (uint32_t)child->tid);
    buffer_put(&copy, body.bytes + ids_size,
               body.left - ids_size - sample_id_size(tasks->sample_type));
    sample_id_put(&copy, tasks->sample_type, &sample_id);
    record_end(&copy, 0);
    record.header = memcpy(xcalloc(1, copy.size), copy.bytes, copy.size);
    buffer_free(&copy);
    return record;
}

/* A thread that has not been renamed since its process's exec has the name that the exec gave. */
static const struct held_record *name_of(struct live_tasks *tasks, int32_t tid)
{
    const struct live_thread *thread = hashmap_find(&tasks->threads, &tid);

    if (!thread || !thread->is_alive)
        return NULL;

    const struct held_record *name =
        thread->name.header ? &thread->name : &hashmap_get(&tasks->processes, &thread->pid)->exec;
    return name->header ? name : NULL;
}

static void apply_fork(struct live_tasks *tasks, struct held_record fork,
                       const struct task_record *child)
{
    end_thread(tasks, hashmap_find(&tasks->threads, &child->tid));

    struct live_thread *thread = get_thread(tasks, child->pid, child->tid);
    const struct held_record *name = name_of(tasks, child->parent_tid);
    thread->fork = fork;
    if (name)
        thread->name = inherit(tasks, name, &fork, child);
    if (child->pid == child->parent_pid)
        return;

    struct live_process *process = hashmap_get(&tasks->processes, &child->pid);
    const struct live_process *parent = hashmap_find(&tasks->processes, &child->parent_pid);
    forget_image(process);
    for (size_t i = 0; parent && i < parent->mappings.count; i++)
        *array_push(&process->mappings) = inherit(tasks, &parent->mappings.items[i], &fork, child);
}

/* A thread that calls exec takes its leader's tid, and its own tid never has an EXIT record. */
static void apply_exec(struct live_tasks *tasks, struct held_record exec, int32_t pid)
{
    replace(&get_thread(tasks, pid, pid)->name, (struct held_record){0});

    struct live_process *process = hashmap_get(&tasks->processes, &pid);
    for (size_t i = 0; process->threads > 1 && i < tasks->threads.count; i++) {
        struct live_thread *thread = &tasks->threads.items[i];

        if (thread->pid == pid && thread->key != pid)
            end_thread(tasks, thread);
    }
    forget_image(process);
    process->exec = exec;
}

struct seen_range {
    struct {
        uint64_t start, size;
    } key;
};

/* Drops each mapping that a later mapping has replaced, and the oldest anonymous mappings. */
static void prune_mappings(struct live_process *process)
{
    held_record_list *mappings = &process->mappings;
    HASHMAP_OF(struct seen_range) seen = {0};
    size_t anonymous = 0, first_kept = mappings->count;

    for (size_t i = mappings->count; i-- > 0;) {
        const struct held_record record = mappings->items[i];
        struct mmap_record mmap;

        mmap_record_parse(record.header->type, record.header->misc, held_record_body(&record),
                          &mmap);

        const struct seen_range range = {{mmap.start, mmap.size}};
        AUTO_FREE char *path = cursor_text(mmap.path);
        if (hashmap_find(&seen, &range.key) ||
            (strcmp(path, "//anon") == 0 && ++anonymous > ANONYMOUS_MAPPING_LIMIT)) {
            free(record.header);
        } else {
            hashmap_add(&seen, &range.key);
            mappings->items[--first_kept] = record;
        }
    }
    process->pruned_count = mappings->count -= first_kept;
    memmove(mappings->items, mappings->items + first_kept,
            mappings->count * sizeof *mappings->items);
    hashmap_free(&seen);
}

static void apply_mapping(struct live_tasks *tasks, struct held_record record,
                          const struct mmap_record *mmap)
{
    get_thread(tasks, mmap->pid, mmap->tid);

    struct live_process *process = hashmap_get(&tasks->processes, &mmap->pid);
    *array_push(&process->mappings) = record;
    if (process->mappings.count >= MAX(MAPPINGS_BEFORE_PRUNING, 2 * process->pruned_count))
        prune_mappings(process);
}

void live_tasks_apply(struct live_tasks *tasks, struct held_record record)
{
    const struct perf_event_header header = *record.header;
    const struct cursor body = held_record_body(&record);
    struct task_record task;
    struct comm_record comm;
    struct mmap_record mmap;

    if (header.type == PERF_RECORD_FORK && tasks->follows_children &&
        task_record_parse(body, &task)) {
        apply_fork(tasks, record, &task);
    } else if (header.type == PERF_RECORD_COMM && comm_record_parse(header.misc, body, &comm)) {
        if (comm.is_exec)
            apply_exec(tasks, record, comm.pid);
        else
            replace(&get_thread(tasks, comm.pid, comm.tid)->name, record);
    } else if (header.type == PERF_RECORD_MMAP2 &&
               mmap_record_parse(header.type, header.misc, body, &mmap)) {
        apply_mapping(tasks, record, &mmap);
    } else {
        if (header.type == PERF_RECORD_EXIT && task_record_parse(body, &task))
            end_thread(tasks, hashmap_find(&tasks->threads, &task.tid));
        free(record.header);
    }
}

void live_tasks_compact(struct live_tasks *tasks)
{
    size_t threads = 0, processes = 0;

    array_each (thread, &tasks->threads) {
        if (thread->is_alive)
            tasks->threads.items[threads++] = *thread;
    }
    array_each (process, &tasks->processes) {
        if (process->threads)
            tasks->processes.items[processes++] = *process;
    }
    tasks->threads.count = threads;
    tasks->processes.count = processes;
    hashmap_reindex(&tasks->threads);
    hashmap_reindex(&tasks->processes);
}

/* Readers keep this order for records that have the same time, or no time. */
void live_tasks_store(struct live_tasks *tasks, bool is_new_file, struct buffer *records)
{
    array_each (thread, &tasks->threads)
        held_record_store(&thread->fork, is_new_file, records);
    array_each (process, &tasks->processes) {
        held_record_store(&process->exec, is_new_file, records);
        array_each (mapping, &process->mappings)
            held_record_store(mapping, is_new_file, records);
    }
    array_each (thread, &tasks->threads)
        held_record_store(&thread->name, is_new_file, records);
}

void live_tasks_free(struct live_tasks *tasks)
{
    array_each (thread, &tasks->threads)
        end_thread(tasks, thread);
    hashmap_free(&tasks->threads);
    hashmap_free(&tasks->processes);
}
