/* Queues task records, and hands the oldest to live_tasks in time order. */
#include "src/capture/backlog/task_backlog.h"

#include <sys/param.h>

void task_backlog_init(struct task_backlog *backlog, uint64_t sample_type, bool follows_children)
{
    *backlog = (struct task_backlog){
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .live = {.sample_type = sample_type, .follows_children = follows_children},
    };
}

void task_backlog_free(struct task_backlog *backlog)
{
    array_each (record, &backlog->recent)
        free(record->header);
    free(backlog->recent.items);
    live_tasks_free(&backlog->live);
}

static int compare_records(const void *left_record, const void *right_record)
{
    const struct held_record *left = left_record;
    const struct held_record *right = right_record;

    return compare_u64(left->time, right->time) ?: compare_u64(left->sequence, right->sequence);
}

/*
 * Retires the oldest records, until the next is as new as `time` and at most `size` bytes remain.
 */
static void retire(struct task_backlog *backlog, uint64_t time, uint64_t size)
{
    held_record_list *recent = &backlog->recent;
    size_t retired = 0;

    array_sort(recent, compare_records);
    array_each (record, recent) {
        if (record->time >= time && backlog->recent_size <= size)
            break;
        backlog->horizon = MAX(backlog->horizon, record->time);
        backlog->recent_size -= record->header->size;
        live_tasks_apply(&backlog->live, *record);
        retired++;
    }
    if (!retired)
        return;
    recent->count -= retired;
    memmove(recent->items, recent->items + retired, recent->count * sizeof *recent->items);
    live_tasks_compact(&backlog->live);
}

bool task_backlog_add(struct task_backlog *backlog, const struct perf_event_header *header,
                      struct cursor body)
{
    if (header->type != PERF_RECORD_FORK && header->type != PERF_RECORD_EXIT &&
        header->type != PERF_RECORD_COMM && header->type != PERF_RECORD_MMAP2)
        return false;

    struct held_record record = {.header = xcalloc(1, header->size),
                                 .time = sample_id_parse(body, backlog->live.sample_type).time};
    *record.header = *header;
    memcpy(record.header + 1, body.bytes, body.left);

    pthread_mutex_lock(&backlog->lock);
    record.sequence = backlog->sequence++;
    *array_push(&backlog->recent) = record;
    backlog->recent_size += header->size;
    if (backlog->recent_size > TASK_BACKLOG_LIMIT)
        retire(backlog, 0, TASK_BACKLOG_LIMIT / 2);
    pthread_mutex_unlock(&backlog->lock);
    return true;
}

uint64_t task_backlog_advance(struct task_backlog *backlog, uint64_t time)
{
    pthread_mutex_lock(&backlog->lock);
    if (time > backlog->horizon) {
        retire(backlog, time, TASK_BACKLOG_LIMIT);
        backlog->horizon = time;
    }

    const uint64_t horizon = backlog->horizon;
    pthread_mutex_unlock(&backlog->lock);
    return horizon;
}

void task_backlog_store(struct task_backlog *backlog, bool is_new_file, struct buffer *records)
{
    pthread_mutex_lock(&backlog->lock);
    live_tasks_store(&backlog->live, is_new_file, records);
    array_each (record, &backlog->recent)
        held_record_store(record, is_new_file, records);
    pthread_mutex_unlock(&backlog->lock);
}
