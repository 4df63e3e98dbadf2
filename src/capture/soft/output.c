/* Writes each thread's packets, and the records that the kernel would have made. */
#include "src/capture/soft/tracer.h"

#include "pmu/base/text.h"
#include "src/os/perf_event.h"
#include "src/capture/output/synth_tasks.h"

#include <sys/param.h>

uint64_t session_time(struct session *session)
{
    const uint64_t now = monotonic_ns();

    session->last_time = MAX(now, session->last_time + 1);
    return session->last_time;
}

void output_packets(struct session *session, struct trace_stream *stream, struct buffer *packets)
{
    struct writer *writer = session->job->file->writer;

    if (!packets->size)
        return;
    if (!stream->has_number)
        stream->number = session->buffers_used++;
    stream->has_number = true;

    const struct auxtrace_record record = {.offset = stream->written,
                                           .reference = session_time(session),
                                           .buffer = stream->number,
                                           .tid = stream->tid,
                                           .cpu = NO_CPU};
    if (writer)
        writer_append_trace(writer, record, span_of(packets));
    stream->written += packets->size;
    packets->size = 0;
}

void output_trace(struct session *session, struct task *task)
{
    task->stream.tid = task->tid;
    if (keeps_history(session))
        history_trim(session, task);
    else
        output_packets(session, &task->stream, &task->encoder.packets);
}

static void put_pair(struct buffer *records, pid_t first, pid_t second)
{
    put_u32(records, (uint32_t)first);
    put_u32(records, (uint32_t)second);
}

static uint64_t sample_type(const struct session *session)
{
    return session->job->events->plan->events.items[0].attr.fields.sample_type;
}

static struct trailer trailer_for(const struct session *session, pid_t pid, pid_t tid,
                                  uint64_t time)
{
    const struct event_set *events = session->job->events;

    return (struct trailer){pid, tid, time,
                            events->descriptors.items[events->descriptors.count - 1].id, NO_CPU};
}

static void end_record(struct session *session, size_t start, pid_t pid, pid_t tid, uint64_t time)
{
    const struct trailer trailer = trailer_for(session, pid, tid, time);

    put_trailer(&session->records, sample_type(session), &trailer);
    record_end(&session->records, start);
}

void output_name(struct session *session, const struct task *task, bool by_exec)
{
    const size_t start =
        record_begin(&session->records, PERF_RECORD_COMM, by_exec ? PERF_RECORD_MISC_COMM_EXEC : 0);
    AUTO_FREE char *name = tracee_name(task->tid);

    put_pair(&session->records, task->pid, task->tid);
    put_padded_text(&session->records, name, RECORD_ALIGNMENT);
    end_record(session, start, task->pid, task->tid, session_time(session));
}

static void output_mapping(struct session *session, const struct task *task,
                           const struct mapping *mapping)
{
    const struct trailer trailer =
        trailer_for(session, task->pid, task->tid, session_time(session));

    put_mapping(&session->records, &mapping->code, sample_type(session), &trailer,
                &session->job->file->files);
}

void output_new_mappings(struct session *session, const struct task *task)
{
    array_each (mapping, &task->space->map.mappings) {
        if (mapping->is_new)
            output_mapping(session, task, mapping);
    }
}

static void output_task_change(struct session *session, uint32_t type, pid_t pid, pid_t tid,
                               const struct task *parent)
{
    const size_t start = record_begin(&session->records, type, 0);
    const uint64_t time = session_time(session);

    put_pair(&session->records, pid, parent ? parent->pid : pid);
    put_pair(&session->records, tid, parent ? parent->tid : tid);
    put_u64(&session->records, time);
    end_record(session, start, pid, tid, time);
}

void output_fork(struct session *session, const struct task *child, const struct task *parent)
{
    pid_set_add(&session->job->file->processes, child->pid);
    output_task_change(session, PERF_RECORD_FORK, child->pid, child->tid, parent);
}

void output_exit(struct session *session, pid_t pid, pid_t tid)
{
    output_task_change(session, PERF_RECORD_EXIT, pid, tid, NULL);
}

void output_gap(struct session *session, struct task *task)
{
    const size_t start = record_begin(&session->records, PERF_RECORD_AUX, 0);

    put_u64(&session->records, task->stream.written + task->encoder.packets.size);
    put_u64(&session->records, 0);
    put_u64(&session->records, PERF_AUX_FLAG_PARTIAL);
    end_record(session, start, task->pid, task->tid, session_time(session));
}

bool output_round(struct session *session)
{
    struct writer *writer = session->job->file->writer;

    if (!writer)
        return false;
    array_each (task, &session->tasks) {
        task_drain(session, *task);
        output_trace(session, *task);
    }
    if (session->records.size) {
        put_marker(&session->records, RECORD_FINISHED_ROUND);
        writer_append(writer, span_of(&session->records));
        session->records.size = 0;
    }
    return writer_checkpoint(writer);
}
