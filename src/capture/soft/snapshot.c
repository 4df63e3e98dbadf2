/* Trims, keeps and writes the packet buffers of soft_pt's snapshot mode. */
#include "src/capture/soft/snapshot.h"

#include <string.h>

enum {
    ENDED_THREAD_LIMIT = 1024,
    FULL_ENDED_THREAD_LIMIT = 64,
};

static void keep_newest(struct trace_stream *stream, struct buffer *packets, uint64_t size)
{
    if (packets->size <= size)
        return;
    stream->written += packets->size - size;
    memmove(packets->bytes, packets->bytes + packets->size - size, size);
    packets->size = size;
}

void soft_snapshot_trim(const struct soft_snapshot *snapshot, struct trace_stream *stream,
                        struct buffer *packets)
{
    if (packets->size > 2 * snapshot->size)
        keep_newest(stream, packets, snapshot->size);
}

void soft_snapshot_keep_ended(struct soft_snapshot *snapshot, struct ended_thread thread)
{
    keep_newest(&thread.stream, &thread.packets, snapshot->size);
    thread.packets.capacity = thread.packets.size;
    thread.packets.bytes = xreallocarray(thread.packets.bytes, thread.packets.size, 1);
    snapshot->ended_size += thread.packets.size;
    *array_push(&snapshot->ended) = thread;
}

void soft_snapshot_limit_ended(struct soft_snapshot *snapshot)
{
    while (snapshot->ended.count > ENDED_THREAD_LIMIT ||
           snapshot->ended_size > FULL_ENDED_THREAD_LIMIT * snapshot->size) {
        struct ended_thread *least = snapshot->ended.items;

        array_each (thread, &snapshot->ended)
            least = thread->importance < least->importance ? thread : least;
        snapshot->ended_size -= least->packets.size;
        buffer_free(&least->packets);
        memmove(least, least + 1,
                (--snapshot->ended.count - (size_t)(least - snapshot->ended.items)) *
                    sizeof *least);
    }
}

void soft_snapshot_write(const struct soft_snapshot *snapshot, struct soft_output *output,
                         struct trace_stream *stream, struct buffer *packets)
{
    keep_newest(stream, packets, snapshot->size);
    soft_output_packets(output, stream, packets);
}

void soft_snapshot_write_ended(struct soft_snapshot *snapshot, struct soft_output *output)
{
    /* The sideband of a thread that ended before the horizon has been dropped. */
    const uint64_t horizon = task_backlog_advance(&output->file->backlog, 0);

    array_each (thread, &snapshot->ended) {
        if (thread->end_time >= horizon)
            soft_snapshot_write(snapshot, output, &thread->stream, &thread->packets);
    }
    soft_snapshot_free(snapshot);
}

void soft_snapshot_free(struct soft_snapshot *snapshot)
{
    array_each (thread, &snapshot->ended)
        buffer_free(&thread->packets);
    free(snapshot->ended.items);
    snapshot->ended.items = NULL;
    snapshot->ended.count = snapshot->ended_size = 0;
}
