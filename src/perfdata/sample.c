#include "src/perfdata/sample.h"

/* Newer than some systems' headers. */
enum { READ_LOST = 1 << 4, BRANCH_COUNTERS = 1 << 19 };

static unsigned count_set(uint64_t flags)
{
    return (unsigned)__builtin_popcountll(flags);
}

static void skip_words(struct cursor *body, uint64_t count, uint64_t words_each)
{
    /* No record has room for a count that could overflow. */
    take_bytes(body, count > RECORD_SIZE_LIMIT ? count : count * words_each * sizeof(uint64_t));
}

/* Events may differ in their samples only if each has its id in the same place. */
static const struct file_event *event_of(struct metadata *metadata, struct cursor body)
{
    const struct file_event *first = metadata->events.items;
    const uint64_t before_id =
        PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR;

    if (metadata->events.count < 2 ||
        !(first->sample_type & (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_ID)))
        return first;
    if (!(first->sample_type & PERF_SAMPLE_IDENTIFIER))
        skip_words(&body, count_set(first->sample_type & before_id), 1);
    return metadata_find_event(metadata, take_u64(&body));
}

static void skip_counts(struct cursor *body, uint64_t format)
{
    const uint64_t times = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
    const uint64_t members = format & PERF_FORMAT_GROUP ? take_u64(body) : 1;

    skip_words(body, count_set(format & times), 1);
    skip_words(body, members, 1 + count_set(format & (PERF_FORMAT_ID | READ_LOST)));
}

static void skip_branches(struct cursor *body, uint64_t branch_type)
{
    const uint64_t count = take_u64(body);

    skip_words(body, count_set(branch_type & PERF_SAMPLE_BRANCH_HW_INDEX), 1);
    skip_words(body, count, branch_type & BRANCH_COUNTERS ? 4 : 3);
}

static void skip_registers(struct cursor *body, uint64_t mask)
{
    if (take_u64(body) != PERF_SAMPLE_REGS_ABI_NONE)
        skip_words(body, count_set(mask), 1);
}

static void skip_stack(struct cursor *body)
{
    const uint64_t size = take_u64(body);

    take_bytes(body, size);
    skip_words(body, size != 0, 1); /* how much of it is in use */
}

/* From after the CPU to the trace, which comes last. */
static void skip_to_trace(struct cursor *body, const struct file_event *event)
{
    const uint64_t type = event->sample_type;
    const uint64_t before_registers =
        PERF_SAMPLE_WEIGHT_TYPE | PERF_SAMPLE_DATA_SRC | PERF_SAMPLE_TRANSACTION;
    const uint64_t after_registers = PERF_SAMPLE_PHYS_ADDR | PERF_SAMPLE_CGROUP |
                                     PERF_SAMPLE_DATA_PAGE_SIZE | PERF_SAMPLE_CODE_PAGE_SIZE;

    skip_words(body, count_set(type & PERF_SAMPLE_PERIOD), 1);
    if (type & PERF_SAMPLE_READ)
        skip_counts(body, event->read_format);
    if (type & PERF_SAMPLE_CALLCHAIN)
        skip_words(body, take_u64(body), 1);
    if (type & PERF_SAMPLE_RAW)
        take_bytes(body, take_u32(body));
    if (type & PERF_SAMPLE_BRANCH_STACK)
        skip_branches(body, event->branch_type);
    if (type & PERF_SAMPLE_REGS_USER)
        skip_registers(body, event->user_registers);
    if (type & PERF_SAMPLE_STACK_USER)
        skip_stack(body);
    skip_words(body, count_set(type & before_registers), 1);
    if (type & PERF_SAMPLE_REGS_INTR)
        skip_registers(body, event->interrupt_registers);
    skip_words(body, count_set(type & after_registers), 1);
}

bool sample_read(struct metadata *metadata, struct cursor body, struct sample *sample)
{
    *sample = (struct sample){event_of(metadata, body), .whose = {.pid = -1, .tid = -1, .cpu = -1}};
    if (!sample->event)
        return false;

    const uint64_t type = sample->event->sample_type;
    skip_words(&body, count_set(type & PERF_SAMPLE_IDENTIFIER), 1);
    if (type & PERF_SAMPLE_IP)
        sample->ip = take_u64(&body);
    if (type & PERF_SAMPLE_TID) {
        sample->whose.pid = (int32_t)take_u32(&body);
        sample->whose.tid = (int32_t)take_u32(&body);
    }
    if (type & PERF_SAMPLE_TIME)
        sample->whose.time = take_u64(&body);
    skip_words(&body, count_set(type & (PERF_SAMPLE_ADDR | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID)),
               1);
    if (type & PERF_SAMPLE_CPU) {
        sample->whose.cpu = (int32_t)take_u32(&body);
        take_u32(&body);
    }
    if (type & PERF_SAMPLE_AUX) {
        skip_to_trace(&body, sample->event);
        sample->trace = take_bytes(&body, take_u64(&body));
    }
    return !body.overrun;
}
