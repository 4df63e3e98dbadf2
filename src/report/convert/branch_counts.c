/* The sink that cuts each thread's flow into ranges at its taken branches. */
#include "src/report/convert/branch_counts.h"

enum {
    RECENT_BITS = 16,
    PAUSE_LIMIT = 8,       /* interrupts and signal handlers within each other */
    SYSCALL_SIZE_LIMIT = 4 /* the kernel restarts a system call by stepping back over it */
};

/*
 * Each range is counted in its slot of `recent` until another range takes that slot. A slot costs
 * one memory access, which the CPU overlaps with the next; a search of the table costs several
 * times more.
 */
struct counter {
    struct branch_counts *counts;
    struct range_count *recent;
};

/* The range that a thread is in. */
struct open_range {
    const struct code_site *start; /* NULL if it is not known */
    uint64_t address;
    uint32_t flags;
};

struct paused_range {
    struct open_range range;
    uint64_t resume_address;
};

/*
 * A flow_thread's `data`. A system call or an interrupt does not end a range, so a program's
 * profile is the same however often the program was interrupted.
 */
struct thread_ranges {
    struct open_range open;
    struct paused_range paused[PAUSE_LIMIT]; /* the innermost is the last */
    size_t paused_count;
};

static void move_to_table(struct branch_counts *counts, const struct range_count *recent)
{
    if (recent->count)
        hashmap_get(&counts->ranges, &recent->key)->count += recent->count;
}

static __attribute__((noinline)) void
replace_recent(struct branch_counts *counts, struct range_count *recent, struct executed_range key)
{
    move_to_table(counts, recent);
    *recent = (struct range_count){key, 0};
}

static inline void count_range(const struct counter *counter, struct open_range range, uint64_t end,
                               const struct code_site *target)
{
    const uint32_t length = range.start ? (uint32_t)(end - range.address) : 0;
    const uint64_t mixed = hash64((uintptr_t)range.start + length) + (uintptr_t)target;
    struct range_count *recent = &counter->recent[hash_bucket(mixed ^ mixed >> 32, RECENT_BITS)];

    if (recent->key.start != range.start || recent->key.target != target ||
        recent->key.length != length || recent->key.flags != range.flags)
        replace_recent(counter->counts, recent,
                       (struct executed_range){range.start, target, length, range.flags});
    recent->count++;
}

static void pause_range(struct thread_ranges *ranges, uint64_t resume_address)
{
    if (ranges->paused_count == PAUSE_LIMIT)
        memmove(ranges->paused, ranges->paused + 1,
                --ranges->paused_count * sizeof *ranges->paused);
    ranges->paused[ranges->paused_count++] = (struct paused_range){ranges->open, resume_address};
    ranges->open = (struct open_range){0};
}

static void start_range(struct thread_ranges *ranges, const struct flow_event *event)
{
    ranges->open = (struct open_range){event->target, event->to, 0};
}

static void resume_range(struct thread_ranges *ranges, const struct flow_event *event)
{
    for (size_t i = ranges->paused_count; i-- > 0;) {
        const struct paused_range *paused = &ranges->paused[i];

        /* After an exec, other code can have the same address. */
        if (paused->resume_address - event->to <= SYSCALL_SIZE_LIMIT && paused->range.start &&
            paused->range.address <= event->to &&
            paused->range.start->function->dso == event->target->function->dso) {
            ranges->open = paused->range;
            ranges->paused_count = i;
            return;
        }
    }
    start_range(ranges, event);
}

static void take_rare_event(const struct counter *counter, struct thread_ranges *ranges,
                            const struct flow_event *event)
{
    switch ((enum flow_kind)event->kind) {
    case FLOW_SYSCALL:
    case FLOW_INTERRUPT:
        pause_range(ranges, event->from + event->size);
        start_range(ranges, event);
        break;
    case FLOW_STOP:
        pause_range(ranges, event->from);
        break;
    case FLOW_FAR_RETURN:
        count_range(counter, ranges->open, event->from, NULL);
        resume_range(ranges, event);
        break;
    case FLOW_START:
        resume_range(ranges, event);
        break;
    case FLOW_ABORT:
        start_range(ranges, event);
        break;
    case FLOW_GAP:
    case FLOW_HIDDEN:
        *ranges = (struct thread_ranges){0};
        break;
    default:
        break;
    }
}

static void take_events(void *context, struct flow_thread *thread, const struct flow_event *events,
                        size_t count)
{
    if (!thread->data)
        thread->data = xcalloc(1, sizeof(struct thread_ranges));

    struct thread_ranges *ranges = thread->data;
    struct open_range open = ranges->open; /* a copy can stay in registers */

    for (const struct flow_event *event = events; event < events + count; event++) {
        if (event->kind > FLOW_RETURN) {
            ranges->open = open;
            take_rare_event(context, ranges, event);
            open = ranges->open;
        } else if (flow_is_taken_branch(event)) {
            count_range(context, open, event->from, event->target);
            open = (struct open_range){event->target, event->to,
                                       event->kind == FLOW_RETURN ? RANGE_AFTER_RETURN : 0};
        }
    }
    ranges->open = open;
}

static void end_thread(void *context, struct flow_thread *thread)
{
    (void)context;
    free(thread->data);
}

void branch_counts_collect(struct branch_counts *counts, struct flow *flow,
                           const struct call_filter *filter)
{
    const size_t size = (size_t)1 << RECENT_BITS;
    AUTO_FREE struct range_count *recent = xcalloc(size, sizeof *recent);
    struct counter counter = {counts, recent};

    flow_run(
        flow, filter,
        &(struct call_sink){.context = &counter, .events = take_events, .end_thread = end_thread});
    for (size_t i = 0; i < size; i++)
        move_to_table(counts, &recent[i]);
}

void branch_counts_free(struct branch_counts *counts)
{
    hashmap_free(&counts->ranges);
}
