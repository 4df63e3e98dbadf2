#include "src/capture/perf/mmap.h"

#include "src/os/perf_event.h"

#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

bool channel_map_data(struct channel *channel, int fd, uint64_t page_size, uint64_t size)
{
    struct perf_event_mmap_page *control = map_ring(fd, 0, page_size + size, false);

    channel->control = control;
    if (control)
        channel->data = (struct ring){(uint8_t *)control + page_size, size, &control->data_head,
                                      &control->data_tail};
    return control != NULL;
}

static size_t data_mapping_size(const struct channel *channel)
{
    return (size_t)(channel->data.bytes - (uint8_t *)channel->control) + channel->data.size;
}

bool channel_map_aux(struct channel *channel, int fd, uint64_t size, bool overwrite)
{
    struct perf_event_mmap_page *control = channel->control;

    control->aux_offset = data_mapping_size(channel);
    control->aux_size = size;

    uint8_t *bytes = map_ring(fd, control->aux_offset, size, overwrite);
    if (bytes)
        channel->aux = (struct ring){bytes, size, &control->aux_head, &control->aux_tail};
    return bytes != NULL;
}

void channel_free(struct channel *channel)
{
    if (channel->aux.size)
        munmap(channel->aux.bytes, channel->aux.size);
    if (channel->control)
        munmap(channel->control, data_mapping_size(channel));
    free(channel->fds.items);
    free(channel->trace_fds.items);
    snapshot_memory_free(&channel->snapshots);
}

void channel_enable_trace(const struct channel *channel)
{
    array_each (fd, &channel->trace_fds)
        ioctl(*fd, PERF_EVENT_IOC_ENABLE, 0);
}

void channel_disable_trace(const struct channel *channel)
{
    array_each (fd, &channel->trace_fds)
        ioctl(*fd, PERF_EVENT_IOC_DISABLE, 0);
}

struct pollfd channel_watch(const struct channel *channel)
{
    const bool has_tasks = channel->watched < channel->fds.count;

    return (struct pollfd){.fd = has_tasks ? channel->fds.items[channel->watched] : -1,
                           .events = POLLIN};
}

struct pollfd channel_watch_again(struct channel *channel, struct pollfd answer)
{
    /* An event whose tasks are gone would end every poll at once. Any other serves as well. */
    channel->watched += (answer.revents & (POLLHUP | POLLERR)) != 0;
    return channel_watch(channel);
}

uint64_t channel_lost(const struct channel *channel)
{
    uint64_t lost = 0;

    array_each (fd, &channel->fds) {
        struct {
            uint64_t count, id, lost;
        } values;

        if (read(*fd, &values, sizeof values) == sizeof values)
            lost += values.lost;
    }
    return lost;
}
