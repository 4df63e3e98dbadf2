/* Maps the rings of a CPU or thread, and controls the events that write to them. */
#include "src/capture/perf/mmap.h"

#include "src/os/perf_event.h"

#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

bool perf_mmap_map_data(struct perf_mmap *map, int fd, uint64_t page_size, uint64_t size)
{
    struct perf_event_mmap_page *control = perf_event_mmap(fd, 0, page_size + size, false);

    map->control = control;
    if (control)
        map->data = (struct ring){.bytes = (uint8_t *)control + page_size,
                                  .size = (size_t)size,
                                  .head = &control->data_head,
                                  .tail = &control->data_tail};
    return control != NULL;
}

static size_t data_mapping_size(const struct perf_mmap *map)
{
    return (size_t)(map->data.bytes - (uint8_t *)map->control) + map->data.size;
}

bool perf_mmap_map_aux(struct perf_mmap *map, int fd, uint64_t size, bool overwrite)
{
    struct perf_event_mmap_page *control = map->control;

    control->aux_offset = data_mapping_size(map);
    control->aux_size = size;

    uint8_t *bytes = perf_event_mmap(fd, control->aux_offset, size, overwrite);
    if (bytes)
        map->aux = (struct ring){.bytes = bytes,
                                 .size = (size_t)size,
                                 .head = &control->aux_head,
                                 .tail = &control->aux_tail};
    return bytes != NULL;
}

void perf_mmap_free(struct perf_mmap *map)
{
    if (map->aux.size)
        munmap(map->aux.bytes, map->aux.size);
    if (map->control)
        munmap(map->control, data_mapping_size(map));
    free(map->fds.items);
    free(map->trace_fds.items);
    snapshot_state_free(&map->snapshots);
    ring_backlog_free(&map->backlog);
}

void perf_mmap_enable_trace(const struct perf_mmap *map)
{
    array_each (fd, &map->trace_fds)
        ioctl(*fd, PERF_EVENT_IOC_ENABLE, 0);
}

void perf_mmap_disable_trace(const struct perf_mmap *map)
{
    array_each (fd, &map->trace_fds)
        ioctl(*fd, PERF_EVENT_IOC_DISABLE, 0);
}

void perf_mmap_cycle_trace(const struct perf_mmap *map)
{
    array_each (fd, &map->trace_fds)
        ioctl(*fd, PERF_EVENT_IOC_PERIOD, &map->trace_period);
}

struct pollfd perf_mmap_pollfd(const struct perf_mmap *map)
{
    const bool has_tasks = map->polled < map->fds.count;

    return (struct pollfd){.fd = has_tasks ? map->fds.items[map->polled] : -1, .events = POLLIN};
}

struct pollfd perf_mmap_next_pollfd(struct perf_mmap *map, struct pollfd answer)
{
    /*
     * An event whose tasks have exited always reports POLLHUP, so poll another event of the ring.
     */
    map->polled += (answer.revents & (POLLHUP | POLLERR)) != 0;
    return perf_mmap_pollfd(map);
}

struct perf_counts perf_mmap_read_counts(int fd)
{
    struct perf_counts counts = {0};

    return read(fd, &counts, sizeof counts) > 0 ? counts : (struct perf_counts){0};
}

uint64_t perf_mmap_lost_count(const struct perf_mmap *map)
{
    uint64_t lost = 0;

    array_each (fd, &map->fds)
        lost += perf_mmap_read_counts(*fd).lost;
    return lost;
}
