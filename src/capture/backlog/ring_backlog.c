/* Queues the records of one ring, and drops the oldest as the ring is overwritten. */
#include "src/capture/backlog/ring_backlog.h"

#include "pmu/base/number.h"
#include "src/perfdata/kernel_records.h"

#include <string.h>
#include <sys/param.h>

/* The records may take as much memory as a snapshot has bytes, but this much in any case. */
#define LEAST_LIMIT MIB

static const struct perf_event_header *record_at(const struct ring_backlog *backlog, size_t offset)
{
    return (const void *)(backlog->records.bytes + offset);
}

static struct cursor body_at(const struct ring_backlog *backlog, size_t offset)
{
    const struct perf_event_header *header = record_at(backlog, offset);

    return (struct cursor){.bytes = (const uint8_t *)(header + 1),
                           .left = header->size - sizeof *header};
}

static struct sample_id sample_id_at(const struct ring_backlog *backlog, size_t offset)
{
    return sample_id_parse(body_at(backlog, offset), backlog->spec.sample_type);
}

/* The offset of the record that names the thread that is running at `end`; `end` if none is. */
static size_t find_running(const struct ring_backlog *backlog, size_t end)
{
    size_t running = end;

    for (size_t offset = 0; offset < end; offset += record_at(backlog, offset)->size) {
        const struct perf_event_header *header = record_at(backlog, offset);

        if (header->type != PERF_RECORD_AUX)
            running = header->misc & PERF_RECORD_MISC_SWITCH_OUT ? end : offset;
    }
    return running;
}

/* Drops the marks and the records before `end`, except the record of the running thread. */
static void drop_before(struct ring_backlog *backlog, size_t end)
{
    struct buffer *records = &backlog->records;
    const size_t running = find_running(backlog, end);
    const size_t spared = running < end ? record_at(backlog, running)->size : 0;
    const size_t dropped = end - spared;
    size_t kept = 0;

    if (dropped) {
        memmove(records->bytes, records->bytes + running, spared);
        memmove(records->bytes + spared, records->bytes + end, records->size - end);
        records->size -= dropped;
    }
    if (backlog->stored_size >= end)
        backlog->stored_size -= dropped;
    else
        backlog->stored_size = backlog->stored_size > running ? spared : 0;
    array_each (mark, &backlog->marks) {
        if (mark->offset > end) {
            mark->offset -= dropped;
            backlog->marks.items[kept++] = *mark;
        }
    }
    backlog->marks.count = kept;
}

static void drop_through(struct ring_backlog *backlog, struct ring_mark mark)
{
    backlog->since = mark.time;
    backlog->lacks_switches = false;
    drop_before(backlog, mark.offset);
}

/* Gives up the trace before the mark too. If the file has the mark, a snapshot has that trace. */
static void cut_at(struct ring_backlog *backlog, struct ring_mark mark)
{
    if (mark.offset > backlog->stored_size) {
        backlog->has_cut = true;
        backlog->cut_head = mark.head;
    }
    drop_through(backlog, mark);
}

void ring_backlog_keep(struct ring_backlog *backlog, uint64_t size)
{
    const struct ring_mark *last = NULL;

    array_each (mark, &backlog->marks) {
        if (backlog->newest.traced - mark->traced < size)
            break;
        last = mark;
    }
    if (last)
        drop_through(backlog, *last);
}

void ring_backlog_cut_before(struct ring_backlog *backlog, uint64_t time)
{
    const struct ring_mark *last = NULL;

    array_each (mark, &backlog->marks) {
        if (!mark->time || mark->time >= time)
            break;
        last = mark;
    }
    if (last)
        cut_at(backlog, *last);
}

/* A trace of all tasks never stops at a switch, so it has no mark at which it could be cut. */
static void drop_without_mark(struct ring_backlog *backlog, size_t size)
{
    size_t end = 0;

    while (end < size)
        end += record_at(backlog, end)->size;
    if (end > backlog->stored_size && !backlog->lacks_from)
        backlog->lacks_from = sample_id_at(backlog, backlog->stored_size).time;
    backlog->lacks_switches = true;
    backlog->since = sample_id_at(backlog, end).time;
    drop_before(backlog, end);
}

/* Drops between a quarter and a half of the records. */
static void make_room(struct ring_backlog *backlog)
{
    const size_t size = backlog->records.size;

    array_each (mark, &backlog->marks) {
        if (mark->offset >= size / 4 && mark->offset <= size / 2) {
            cut_at(backlog, *mark);
            return;
        }
    }
    drop_without_mark(backlog, size / 4);
}

static void add_mark(struct ring_backlog *backlog, const struct aux_record *aux, struct cursor body)
{
    const uint64_t length = backlog->spec.ring_length;
    const uint64_t size = backlog->spec.snapshot_size;
    const struct ring_mark *last = &backlog->newest;
    const uint64_t head = length ? aux->offset % length : aux->offset;

    backlog->newest = (struct ring_mark){
        .offset = backlog->records.size,
        .head = head,
        .traced = length ? last->traced + (head + length - last->head) % length : head,
        .time = sample_id_parse(body, backlog->spec.sample_type).time,
    };
    *array_push(&backlog->marks) = backlog->newest;
    /* Waiting until a quarter more has been traced keeps the cost for each record small. */
    if (backlog->newest.traced - backlog->marks.items[0].traced >= size + size / 4)
        ring_backlog_keep(backlog, size);
}

bool ring_backlog_add(struct ring_backlog *backlog, const struct perf_event_header *header,
                      struct cursor body)
{
    struct aux_record aux;
    const bool is_aux = header->type == PERF_RECORD_AUX && aux_record_parse(body, &aux);

    if (!is_aux && header->type != PERF_RECORD_ITRACE_START && header->type != PERF_RECORD_SWITCH &&
        header->type != PERF_RECORD_SWITCH_CPU_WIDE)
        return false;
    backlog->is_used |= is_aux || header->type == PERF_RECORD_ITRACE_START;
    buffer_put(&backlog->records, header, sizeof *header);
    buffer_put(&backlog->records, body.bytes, body.left);
    if (is_aux && aux.size)
        add_mark(backlog, &aux, body);
    if (backlog->records.size > MAX(backlog->spec.snapshot_size, LEAST_LIMIT))
        make_room(backlog);
    return true;
}

/* Without this record, a reader would credit the trace to the last thread that it knew. */
static void put_switch_to_unknown_thread(const struct ring_backlog *backlog, uint64_t time,
                                         struct buffer *records)
{
    struct sample_id sample_id = sample_id_at(backlog, 0);
    const size_t start = record_begin(records, PERF_RECORD_SWITCH, 0);

    sample_id.pid = sample_id.tid = -1;
    sample_id.time = time;
    sample_id_put(records, backlog->spec.sample_type, &sample_id);
    record_end(records, start);
}

/* For a head that is a running count, a snapshot brings AUX records that are cut to fit it. */
static bool snapshot_has_own_copy(const struct ring_backlog *backlog, size_t offset)
{
    struct aux_record aux;

    return !backlog->spec.ring_length && record_at(backlog, offset)->type == PERF_RECORD_AUX &&
           aux_record_parse(body_at(backlog, offset), &aux) && aux.size;
}

void ring_backlog_store(struct ring_backlog *backlog, bool is_new_file, struct buffer *records)
{
    const uint64_t lacks_from = is_new_file ? 1 : backlog->lacks_from;

    if (backlog->lacks_switches && lacks_from)
        put_switch_to_unknown_thread(backlog, lacks_from, records);
    for (size_t offset = is_new_file ? 0 : backlog->stored_size; offset < backlog->records.size;
         offset += record_at(backlog, offset)->size) {
        if (!snapshot_has_own_copy(backlog, offset))
            buffer_put(records, record_at(backlog, offset), record_at(backlog, offset)->size);
    }
    backlog->stored_size = backlog->records.size;
    backlog->lacks_from = 0;
}

void ring_backlog_free(struct ring_backlog *backlog)
{
    buffer_free(&backlog->records);
    free(backlog->marks.items);
}
