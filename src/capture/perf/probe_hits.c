/* Turns the records in the probes' rings into hits for the trigger. */
#include "src/capture/perf/probe_hits.h"

#include "src/plan/call_registers.h"

#include <sys/param.h>

/* With less room than this, the kernel may have dropped a sample. Its LOST record comes late. */
enum { SAMPLE_ROOM = 256 };

/* Pointer authentication puts a signature in the upper bits of a return address. */
#define ADDRESS_MASK ((UINT64_C(1) << 48) - 1)

struct hit_reader {
    const struct evlist *evlist;
    struct trigger *trigger;
    uint64_t newest;     /* the time of the last hit in the ring that is being read */
    uint64_t lost_after; /* UINT64_MAX unless a ring was full */
};

/* A sample has its registers in the order of their numbers. */
static uint64_t register_value(struct cursor registers, uint64_t wanted)
{
    cursor_take(&registers,
                sizeof(uint64_t) * (size_t)__builtin_popcountll(CALL_REGISTERS & (wanted - 1)));
    return wanted ? cursor_take_u64(&registers) : 0;
}

/*
 * `body` has PERF_SAMPLE_REGS_USER, and then PERF_SAMPLE_STACK_USER if there is no link register.
 */
static void identify_call(struct probe_hit *hit, uint32_t pid, bool is_go, struct cursor body)
{
    const uint64_t abi = cursor_take_u64(&body);
    const struct cursor registers =
        cursor_take(&body, sizeof(uint64_t) * (size_t)__builtin_popcountll(CALL_REGISTERS));

    cursor_take_u64(&body); /* the size of the stack's copy */

    const uint64_t address =
        CALL_REGISTER_LINK ? register_value(registers, CALL_REGISTER_LINK) : cursor_take_u64(&body);
    hit->return_address = address & (abi == PERF_SAMPLE_REGS_ABI_32 ? UINT32_MAX : ADDRESS_MASK);
    if (is_go && CALL_REGISTER_GOROUTINE != 0 && abi == PERF_SAMPLE_REGS_ABI_64) {
        hit->owner = register_value(registers, CALL_REGISTER_GOROUTINE) ^ (uint64_t)pid << 42;
    } else {
        hit->owner = pid;
        hit->frame = register_value(registers, CALL_REGISTER_STACK);
    }
}

/* A probe's sample starts with PERF_SAMPLE_IDENTIFIER, PERF_SAMPLE_TID and PERF_SAMPLE_TIME. */
static void read_record(void *context, const struct perf_event_header *header, struct cursor body)
{
    struct hit_reader *reader = context;
    const struct planned_event *event = evlist_find_event(reader->evlist, cursor_take_u64(&body));
    const uint32_t pid = cursor_take_u32(&body);
    const uint32_t tid = cursor_take_u32(&body);

    if (header->type != PERF_RECORD_SAMPLE || !event)
        return;

    struct probe_hit hit = {cursor_take_u64(&body), (pid_t)tid, event->probe.action, .owner = tid};
    if (event->attr.fields.sample_regs_user)
        identify_call(&hit, pid, event->probe.is_go, body);
    reader->newest = hit.time;
    trigger_add_hit(reader->trigger, hit);
}

static void read_rings(struct hit_reader *reader)
{
    array_each (map, &reader->evlist->trigger_mmaps) {
        const struct span records = ring_peek(&map->data);

        reader->newest = 0;
        span_each_record(records, read_record, reader);
        if (ring_release(&map->data, span_size(records)) + SAMPLE_ROOM > map->data.size)
            reader->lost_after = MIN(reader->lost_after, reader->newest);
    }
}

void probe_hits_feed_trigger(const struct evlist *evlist, struct trigger *trigger)
{
    struct hit_reader reader = {evlist, trigger, .lost_after = UINT64_MAX};

    /*
     * A call can begin on one CPU and return on another, after the first CPU's ring was read. The
     * second pass finds every hit that is older than the newest hit of the first pass.
     */
    read_rings(&reader);
    trigger_end_round(trigger);
    read_rings(&reader);
    if (reader.lost_after != UINT64_MAX)
        trigger_note_lost_hits(trigger, reader.lost_after);
}
