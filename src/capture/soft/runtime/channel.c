/* A thread's side of the shared memory: its requests to auxcap, and its log. */
#include "src/capture/soft/runtime/runtime.h"

#include <linux/futex.h>

enum {
    SPIN_CYCLES = 200000, /* most replies come sooner than a CPU can sleep and wake */
    DEATH_CHECK_NS = 20000000,
};

bool channel_is_open(void)
{
    const struct control_page *control = control_page();

    return !LOAD(control->is_leaving) && LOAD(control->tracer) & FUTEX_TID_MASK;
}

static void sleep_while(const uint32_t *word, uint32_t value)
{
    while (LOAD(*word) == value && channel_is_open())
        KERNEL(futex, ADDRESS(word), FUTEX_WAIT, value,
               ADDRESS(&(struct timespec){.tv_nsec = DEATH_CHECK_NS}));
}

bool channel_await_start(void)
{
    sleep_while(&control_page()->is_ready, false);
    return channel_is_open();
}

/* Linux keeps the number of the CPU in the limit of a segment. */
static uint32_t current_cpu(void)
{
    enum { CPU_NUMBER_SEGMENT = 15 * 8 + 3 };
    uint32_t limit = 0;

    __asm__ volatile("lsl %1, %0" : "+r"(limit) : "r"(CPU_NUMBER_SEGMENT) : "cc");
    return limit & 0xfff;
}

void channel_notify(const struct thread *thread)
{
    struct control_page *control = control_page();

    control->cpu = current_cpu();
    __atomic_or_fetch(&control->callers[thread->slot / 64], UINT64_C(1) << thread->slot % 64,
                      __ATOMIC_SEQ_CST);
    __atomic_add_fetch(&control->calls, 1, __ATOMIC_SEQ_CST);
    if (LOAD(control->tracer_is_asleep) &&
        __atomic_exchange_n(&control->tracer_is_asleep, false, __ATOMIC_SEQ_CST)) {
        __atomic_add_fetch(&control->wakeups, 1, __ATOMIC_SEQ_CST);
        KERNEL(futex, ADDRESS(&control->wakeups), FUTEX_WAKE, 1);
    }
}

uint64_t channel_request(struct thread *thread, enum request_kind kind, uint64_t first,
                         uint64_t second)
{
    const struct control_page *control = control_page();
    struct thread_area *area = thread->area;

    if (!channel_is_open())
        return 0;
    area->arguments[0] = first;
    area->arguments[1] = second;
    STORE(area->request, kind);
    channel_notify(thread);

    const uint64_t start = __builtin_ia32_rdtsc();
    const bool can_run_meanwhile = control->tracer_cpu != current_cpu();
    while (can_run_meanwhile && LOAD(area->request) && __builtin_ia32_rdtsc() - start < SPIN_CYCLES)
        __builtin_ia32_pause();
    if (LOAD(area->request)) {
        STORE(area->is_asleep, true);
        sleep_while(&area->request, kind);
        STORE(area->is_asleep, false);
    }
    return LOAD(area->request) ? 0 : area->reply;
}

static void append(struct thread_area *area, uint32_t word, const void *payload, uint32_t size)
{
    uint8_t *end = (uint8_t *)area + area->cursor;

    __builtin_memcpy(end, &word, sizeof word);
    __builtin_memcpy(end + sizeof word, payload, size);
    __atomic_store_n(&area->cursor, area->cursor + (uint32_t)sizeof word + size, __ATOMIC_RELEASE);
}

void channel_log_branches(struct thread *thread, uint32_t word)
{
    struct thread_area *area = thread->area;

    if (word)
        append(area, word, &area->context.ip,
               (word & 15) >= LOG_INDIRECT_JUMP ? sizeof area->context.ip : 0);
}

void channel_log_event(struct thread *thread, enum log_kind kind, uint64_t value)
{
    channel_make_room(thread);

    const struct context *context = &thread->area->context;
    const struct log_event event = {__builtin_ia32_rdtsc(), context->ip, context->registers[REG_SP],
                                    value};
    append(thread->area, kind, &event, sizeof event);
}

void channel_make_room(struct thread *thread)
{
    struct thread_area *area = thread->area;
    const uint32_t marker = LOG_NEXT_CHUNK;

    if (area->cursor & 0xff00)
        return;

    const struct log_event event = {.tsc = __builtin_ia32_rdtsc()};
    append(area, LOG_TIME, &event, sizeof event);
    __builtin_memcpy((uint8_t *)area + area->cursor, &marker, sizeof marker);
    thread->chunk++;
    while (thread->chunk - LOAD(area->chunks_read) >= CHUNK_COUNT && channel_is_open())
        channel_request(thread, REQUEST_DRAIN, 0, 0);
    STORE(area->cursor, log_chunk_start(thread->chunk));
    channel_notify(thread);
}
