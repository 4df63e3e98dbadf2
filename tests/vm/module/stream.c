/*
 * The AUX rings that are mapped: their numbering, and the totals that a test compares a file with.
 */
#include "fake_trace.h"

#include <kernel/events/internal.h>
#include <linux/crc32.h>
#include <linux/module.h>
#include <linux/slab.h>

static LIST_HEAD(streams);
static DEFINE_SPINLOCK(streams_lock);

static atomic_t total_stalls;
module_param_named(stalls, total_stalls.counter, int, 0444);

void stream_add(const struct stream *fields)
{
    struct stream *stream = kmemdup(fields, sizeof *fields, GFP_KERNEL | __GFP_NOFAIL);

    stream->crc = ~0U;
    spin_lock_irq(&streams_lock);
    list_add(&stream->link, &streams);
    spin_unlock_irq(&streams_lock);
}

void stream_remove(struct stream *stream)
{
    log_line("ring pmu=%s cpu=%d size=%zu bytes=%llu crc=%#x stalls=%u made=%llu overran=%d\n",
             stream->pmu->name, stream->cpu, stream->ring_size,
             stream->overwrite ? stream->written : stream->bytes, ~stream->crc, stream->stalls,
             stream->sequence, stream->overran);
    spin_lock_irq(&streams_lock);
    list_del(&stream->link);
    spin_unlock_irq(&streams_lock);
    kfree(stream);
}

/* By either of the two. */
struct stream *stream_find(const struct perf_buffer *buffer, const void *private)
{
    struct stream *stream, *found = NULL;
    unsigned long flags;

    spin_lock_irqsave(&streams_lock, flags);
    list_for_each_entry (stream, &streams, link) {
        if (stream->buffer == buffer || stream->private == private)
            found = stream;
    }
    spin_unlock_irqrestore(&streams_lock, flags);
    return found;
}

u8 *stream_ring_at(const struct stream *stream, u64 position)
{
    return (u8 *)stream->pages[position % stream->ring_size / PAGE_SIZE] + position % PAGE_SIZE;
}

/* The driver is about to move aux_head by so much. That includes the driver's own padding. */
void stream_commit(struct stream *stream, size_t size)
{
    for (size_t part; size && !stream->overwrite; size -= part) {
        part = min_t(size_t, size, PAGE_SIZE - stream->bytes % PAGE_SIZE);
        if (!settings.blank)
            stream->crc = crc32_le(stream->crc, stream_ring_at(stream, stream->bytes), part);
        stream->bytes += part;
    }
}

void stream_lose(struct stream *stream)
{
    if (!stream || stream->stalled)
        return;
    stream->stalled = true;
    stream->sequence += SEQUENCE_GAP;
    stream->stalls++;
    atomic_inc(&total_stalls);
}

static u64 tail_of(const struct stream *stream)
{
    return READ_ONCE(stream->buffer->user_page->aux_tail);
}

/* The kernel has woken the reader, and the reader has not yet taken the pages up to there. */
bool stream_awaits_reader(const struct stream *stream)
{
    return !stream->overwrite &&
           tail_of(stream) < ALIGN_DOWN((u64)stream->buffer->aux_wakeup, PAGE_SIZE);
}

void stream_check_overrun(struct stream *stream, size_t pending)
{
    if (!stream->overwrite && stream->bytes + pending - tail_of(stream) > stream->ring_size)
        stream->overran = true;
}

/* The number of rings that have a page or more which the reader has not taken. */
static int get_unread(char *text, const struct kernel_param *parameter)
{
    const struct stream *stream;
    int count = 0;

    (void)parameter;
    spin_lock_irq(&streams_lock);
    list_for_each_entry (stream, &streams, link)
        count += stream->bytes && stream->bytes >= tail_of(stream) + PAGE_SIZE;
    spin_unlock_irq(&streams_lock);
    return sysfs_emit(text, "%d\n", count);
}

module_param_call(unread, NULL, get_unread, NULL, 0444);

void unit_add(struct stream *stream, const void *bytes, size_t size)
{
    if (WARN_ON(size > UNIT_LIMIT - stream->unit_size))
        return;
    memcpy(stream->unit + stream->unit_size, bytes, size);
    stream->unit_size += size;
}

void unit_add_le(struct stream *stream, u64 value, size_t size)
{
    const __le64 bytes = cpu_to_le64(value);

    unit_add(stream, &bytes, size);
}
