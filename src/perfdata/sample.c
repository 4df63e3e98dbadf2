/* Parses PERF_RECORD_SAMPLE, and skips the fields that auxcap does not use. */
#include "src/perfdata/sample.h"

/* Older kernel headers lack these flags. */
enum { READ_LOST = 1 << 4, BRANCH_COUNTERS = 1 << 19 };

static unsigned count_set(uint64_t flags)
{
    return (unsigned)__builtin_popcountll(flags);
}

#define READ_TIMES (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING)

static struct cursor take_words(struct cursor *body, uint64_t count, uint64_t words_each)
{
    /* No record has room for a count that could overflow. */
    return cursor_take(body,
                       count > RECORD_SIZE_LIMIT ? count : count * words_each * sizeof(uint64_t));
}

static void skip_words(struct cursor *body, uint64_t count)
{
    take_words(body, count, 1);
}

/* Events may differ in their sample type only if the id is at the same offset in all samples. */
static const struct file_event *event_of(struct metadata *metadata, struct cursor body)
{
    const struct file_event *first = metadata->events.items;
    const uint64_t before_id =
        PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR;

    if (metadata->events.count < 2 ||
        !(first->sample_type & (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_ID)))
        return first;
    if (!(first->sample_type & PERF_SAMPLE_IDENTIFIER))
        skip_words(&body, count_set(first->sample_type & before_id));
    return metadata_find_event(metadata, cursor_take_u64(&body));
}

/* A group has its times before all values. A single counter has them between its value and ID. */
static struct cursor take_counters(struct cursor *body, uint64_t format)
{
    const uint64_t words = 1 + count_set(format & (PERF_FORMAT_ID | READ_LOST));

    if (!(format & PERF_FORMAT_GROUP))
        return take_words(body, 1, words + count_set(format & READ_TIMES));

    const uint64_t members = cursor_take_u64(body);
    skip_words(body, count_set(format & READ_TIMES));
    return take_words(body, members, words);
}

bool sample_next_counter(const struct sample *sample, struct cursor *counters,
                         struct counter_value *counter)
{
    const uint64_t format = sample->event->read_format;

    counter->value = cursor_take_u64(counters);
    skip_words(counters, format & PERF_FORMAT_GROUP ? 0 : count_set(format & READ_TIMES));
    counter->id = cursor_take_u64(counters);
    skip_words(counters, count_set(format & READ_LOST));
    return !counters->overrun;
}

static struct cursor take_branches(struct cursor *body, uint64_t branch_type)
{
    const uint64_t count = cursor_take_u64(body);

    skip_words(body, count_set(branch_type & PERF_SAMPLE_BRANCH_HW_INDEX));

    const struct cursor branches = take_words(body, count, 3);
    skip_words(body, branch_type & BRANCH_COUNTERS ? count : 0);
    return branches;
}

static void skip_registers(struct cursor *body, uint64_t mask)
{
    if (cursor_take_u64(body) != PERF_SAMPLE_REGS_ABI_NONE)
        skip_words(body, count_set(mask));
}

static void skip_stack(struct cursor *body)
{
    const uint64_t size = cursor_take_u64(body);

    cursor_take(body, size);
    skip_words(body, size != 0); /* dyn_size */
}

/* The fields from PERF_SAMPLE_PERIOD to PERF_SAMPLE_BRANCH_STACK. */
static void take_weights_and_stacks(struct cursor *body, struct sample *sample)
{
    const struct file_event *event = sample->event;
    const uint64_t type = event->sample_type;

    sample->period = type & PERF_SAMPLE_PERIOD ? cursor_take_u64(body) : event->period;
    if (type & PERF_SAMPLE_READ)
        sample->counters = take_counters(body, event->read_format);
    if (!(event->read_format & PERF_FORMAT_ID))
        sample->counters.left = 0;
    if (type & PERF_SAMPLE_CALLCHAIN)
        sample->call_chain = take_words(body, cursor_take_u64(body), 1);
    if (type & PERF_SAMPLE_RAW)
        cursor_take(body, cursor_take_u32(body));
    if (type & PERF_SAMPLE_BRANCH_STACK)
        sample->branches = take_branches(body, event->branch_type);
}

/* Skips the fields between PERF_SAMPLE_BRANCH_STACK and PERF_SAMPLE_AUX, which comes last. */
static void skip_to_trace(struct cursor *body, const struct file_event *event)
{
    const uint64_t type = event->sample_type;
    const uint64_t before_registers =
        PERF_SAMPLE_WEIGHT_TYPE | PERF_SAMPLE_DATA_SRC | PERF_SAMPLE_TRANSACTION;
    const uint64_t after_registers = PERF_SAMPLE_PHYS_ADDR | PERF_SAMPLE_CGROUP |
                                     PERF_SAMPLE_DATA_PAGE_SIZE | PERF_SAMPLE_CODE_PAGE_SIZE;

    if (type & PERF_SAMPLE_REGS_USER)
        skip_registers(body, event->user_registers);
    if (type & PERF_SAMPLE_STACK_USER)
        skip_stack(body);
    skip_words(body, count_set(type & before_registers));
    if (type & PERF_SAMPLE_REGS_INTR)
        skip_registers(body, event->interrupt_registers);
    skip_words(body, count_set(type & after_registers));
}

bool sample_read(struct metadata *metadata, struct cursor body, struct sample *sample)
{
    *sample =
        (struct sample){event_of(metadata, body), .sample_id = {.pid = -1, .tid = -1, .cpu = -1}};
    if (!sample->event)
        return false;

    const uint64_t type = sample->event->sample_type;
    skip_words(&body, count_set(type & PERF_SAMPLE_IDENTIFIER));
    if (type & PERF_SAMPLE_IP)
        sample->ip = cursor_take_u64(&body);
    if (type & PERF_SAMPLE_TID) {
        sample->sample_id.pid = (int32_t)cursor_take_u32(&body);
        sample->sample_id.tid = (int32_t)cursor_take_u32(&body);
    }
    if (type & PERF_SAMPLE_TIME)
        sample->sample_id.time = cursor_take_u64(&body);
    skip_words(&body,
               count_set(type & (PERF_SAMPLE_ADDR | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID)));
    if (type & PERF_SAMPLE_CPU) {
        sample->sample_id.cpu = (int32_t)cursor_take_u32(&body);
        cursor_take_u32(&body);
    }
    take_weights_and_stacks(&body, sample);
    if (type & PERF_SAMPLE_AUX) {
        skip_to_trace(&body, sample->event);
        sample->trace = cursor_take(&body, cursor_take_u64(&body));
    }
    return !body.overrun;
}
