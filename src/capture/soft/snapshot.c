/* The flight recorder of a trace in software: each thread's newest packets, kept in memory. */
#include "src/capture/soft/tracer.h"

#include <string.h>

enum { ENDED_THREAD_LIMIT = 64 };

static void keep_newest(struct trace_stream *stream, struct buffer *packets, uint64_t size)
{
    if (packets->size <= size)
        return;
    stream->written += packets->size - size;
    memmove(packets->bytes, packets->bytes + packets->size - size, size);
    packets->size = size;
}

static uint64_t snapshot_size(const struct session *session)
{
    return session->job->events->plan->snapshot_size;
}

void history_trim(const struct session *session, struct task *task)
{
    if (task->encoder.packets.size > 2 * snapshot_size(session))
        keep_newest(&task->stream, &task->encoder.packets, snapshot_size(session));
}

void history_keep_ended(struct session *session, struct task *task)
{
    if (session->ended.count == ENDED_THREAD_LIMIT) {
        buffer_free(&session->ended.items[0].packets);
        memmove(session->ended.items, session->ended.items + 1,
                --session->ended.count * sizeof *session->ended.items);
    }
    *array_push(&session->ended) = (struct ended_thread){task->stream, task->encoder.packets};
    task->encoder.packets = (struct buffer){0};
}

void history_write(struct session *session)
{
    array_each (thread, &session->ended) {
        keep_newest(&thread->stream, &thread->packets, snapshot_size(session));
        output_packets(session, &thread->stream, &thread->packets);
    }
    history_free(session);
    array_each (slot, &session->tasks) {
        struct task *task = *slot;

        task_drain(session, task);
        encoder_flush(&task->encoder);
        keep_newest(&task->stream, &task->encoder.packets, snapshot_size(session));
        output_packets(session, &task->stream, &task->encoder.packets);
        /* The next snapshot has to be readable by itself. */
        task->encoder.since_psb = task->encoder.psb_period;
    }
}

void history_free(struct session *session)
{
    array_each (thread, &session->ended)
        buffer_free(&thread->packets);
    free(session->ended.items);
    session->ended.items = NULL;
    session->ended.count = 0;
}
