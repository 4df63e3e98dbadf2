/* Opens the sampled events, and copies their records to the file with corrected addresses. */
#include "src/capture/soft/samples.h"

#include "src/capture/perf/open.h"
#include "src/capture/soft/task.h"

#include <string.h>
#include <sys/param.h>

/* The words of a sample's body. The other fields that auxcap asks for come after these. */
enum { SAMPLE_ID, SAMPLE_IP, SAMPLE_TASK, SAMPLE_TIME, SAMPLE_FIXED_WORDS };

static bool open_for_target(struct evlist *evlist, const struct planned_event *event, pid_t id,
                            struct problems *problems)
{
    if (evlist->plan->target.kind != TARGET_PROCESSES)
        return open_for_task(evlist, event, id, false, problems);

    pid_list threads = procfs_threads(id);
    bool is_open = true;
    array_each (tid, &threads)
        is_open = is_open && open_for_task(evlist, event, *tid, false, problems);
    free(threads.items);
    return is_open;
}

bool soft_samples_open(struct soft_samples *samples, const struct plan *plan, pid_t command,
                       struct problems *problems)
{
    struct evlist *evlist = &samples->evlist;
    bool is_open = true;

    *evlist = (struct evlist){.plan = plan, .command = command};
    array_each (event, &plan->events) {
        if (event->role != ROLE_SAMPLE)
            continue;
        if (!plan->target.ids.count)
            is_open = is_open && open_for_task(evlist, event, command, false, problems);
        array_each (id, &plan->target.ids)
            is_open = is_open && open_for_target(evlist, event, *id, problems);
    }
    return is_open;
}

void soft_samples_close(struct soft_samples *samples)
{
    open_close_all(&samples->evlist);
}

void soft_samples_add_ids(const struct soft_samples *samples, struct header_event_ids *ids)
{
    ids->missing_read_format = samples->evlist.missing_read_format;
    array_each (descriptor, &samples->evlist.descriptors)
        *array_push(&ids->list) =
            (struct header_event_id){.id = descriptor->id, .event = descriptor->event};
}

/*
 * Returns 0 for an address in the runtime, whose work is not the program's. `space` is NULL for a
 * process that has not reported to auxcap yet, or is on its way out of the runtime.
 */
static uint64_t original_address(const struct soft_samples *samples,
                                 const struct address_space *space, uint64_t address)
{
    const uint64_t offset = address - (space ? space->base : samples->last_base);

    if (offset >= WINDOW_SIZE || !samples->last_base)
        return address;
    return space && offset - CODE_AT < space->cache.used
               ? code_cache_original_ip(&space->cache, offset - CODE_AT)
               : 0;
}

static const struct address_space *space_of(const struct tracer *tracer, pid_t pid)
{
    array_each (task, &tracer->tasks) {
        if ((*task)->pid == pid && (*task)->space)
            return (*task)->space;
    }
    array_each (space, &tracer->spaces) {
        if ((*space)->pid == pid)
            return *space;
    }
    return NULL;
}

/* Returns whether the sample is kept. */
static bool correct_sample(const struct tracer *tracer, uint64_t *words, size_t count)
{
    const struct planned_event *event =
        evlist_find_event(&tracer->samples.evlist, words[SAMPLE_ID]);
    const struct address_space *space = space_of(tracer, (pid_t)words[SAMPLE_TASK]);
    const uint64_t type = event ? event->attr.fields.sample_type : 0;
    const size_t chain =
        SAMPLE_FIXED_WORDS + (size_t)__builtin_popcountll(
                                 type & (PERF_SAMPLE_ADDR | PERF_SAMPLE_CPU | PERF_SAMPLE_PERIOD));
    size_t end = 0;

    words[SAMPLE_IP] = original_address(&tracer->samples, space, words[SAMPLE_IP]);
    if (type & PERF_SAMPLE_CALLCHAIN && chain < count)
        end = MIN(count, chain + 1 + words[chain]);
    for (size_t i = chain + 1; i < end; i++)
        words[i] = original_address(&tracer->samples, space, words[i]);
    return words[SAMPLE_IP];
}

struct drained_ring {
    struct tracer *tracer;
    struct buffer records;
};

static void copy_record(void *context, const struct perf_event_header *header, struct cursor body)
{
    struct drained_ring *ring = context;
    struct buffer *records = &ring->records;
    const size_t start = records->size;
    const size_t count = body.left / sizeof(uint64_t);

    buffer_put(records, header, sizeof *header);
    buffer_put(records, body.bytes, body.left);

    uint64_t *words = (uint64_t *)(records->bytes + start + sizeof *header);
    if (header->type == PERF_RECORD_LOST && count >= 2)
        ring->tracer->session->status.lost_records += words[1];
    if (header->type == PERF_RECORD_SAMPLE && count >= SAMPLE_FIXED_WORDS &&
        !correct_sample(ring->tracer, words, count))
        records->size = start;
}

void soft_samples_drain(struct tracer *tracer)
{
    struct drained_ring ring = {.tracer = tracer};

    array_each (map, &tracer->samples.evlist.mmaps) {
        const struct span records = ring_peek(&map->data);

        span_each_record(records, copy_record, &ring);
        ring_release(&map->data, span_size(records));
    }
    buffer_put(&tracer->output.records, ring.records.bytes, ring.records.size);
    buffer_free(&ring.records);
}

void soft_samples_set_pollfds(const struct soft_samples *samples, struct pollfd *fds)
{
    array_each (map, &samples->evlist.mmaps)
        *fds++ = perf_mmap_pollfd(map);
}

bool soft_samples_take_pollfds(struct soft_samples *samples, const struct pollfd *fds)
{
    bool is_ready = false;

    array_each (map, &samples->evlist.mmaps) {
        is_ready |= fds->revents != 0;
        perf_mmap_next_pollfd(map, *fds++);
    }
    return is_ready;
}
