/* Decides what a thread does when it enters the runtime, and sends the thread on its way again. */
#include "src/capture/soft/runtime/runtime.h"

static bool is_locked;

void runtime_lock(void)
{
    /* Sleeping, unlike yielding, lets a holder with a lower priority run. */
    while (__atomic_exchange_n(&is_locked, true, __ATOMIC_ACQUIRE))
        KERNEL(nanosleep, ADDRESS(&(struct timespec){.tv_nsec = 1000}));
}

void runtime_unlock(void)
{
    __atomic_store_n(&is_locked, false, __ATOMIC_RELEASE);
}

_Noreturn static void go_to(struct thread *thread, uint64_t address, enum whereabouts whereabouts)
{
    channel_make_room(thread);
    signals_prepare_exit(thread, whereabouts == THREAD_IN_CACHE);
    thread->area->resume = address;
    STORE(thread->area->whereabouts, whereabouts);
    gate_exit();
}

static void leave_if_closed(struct thread *thread)
{
    if (!channel_is_open())
        tasks_leave(thread);
}

void runtime_resume(struct thread *thread, bool from_traced_code)
{
    leave_if_closed(thread);
    go_to(thread, ADDRESS(from_traced_code ? gate_resume_traced : gate_resume_untraced),
          THREAD_IN_CACHE);
}

void runtime_resume_at_gate(struct thread *thread, const char *gate)
{
    go_to(thread, ADDRESS(gate), THREAD_ELSEWHERE);
}

void runtime_give_up(struct thread *thread, enum obstacle obstacle)
{
    channel_log_event(thread, LOG_INTERRUPT, 0);
    channel_request(thread, REQUEST_LEAVE, obstacle, 0);
    tasks_leave(thread);
}

_Noreturn static void translate(struct thread *thread, enum request_kind kind,
                                bool from_traced_code)
{
    uint64_t reply;

    while ((reply = channel_request(thread, kind, from_traced_code, 0)) == TRANSLATE_NEEDS_ROOM) {
        runtime_lock();
        memory_grow_cache(thread->process);
        runtime_unlock();
    }
    leave_if_closed(thread);
    if (reply == TRANSLATE_NO_CODE)
        go_to(thread, thread->area->context.ip, THREAD_IN_CACHE);
    runtime_resume(thread, from_traced_code);
}

_Noreturn static void hit_probe(struct thread *thread, const struct state_map_entry *state)
{
    const uint64_t *registers = thread->area->context.registers;

    channel_log_event(thread, LOG_PROBE,
                      state->kind == STATE_GO_PROBE
                          ? registers[REG_14]
                          : *(const uint64_t *)pointer_to(registers[REG_SP]));
    channel_notify(thread);
    leave_if_closed(thread);
    go_to(thread, ADDRESS(window_at(CODE_AT + state->offset + SPILL_SIZE + TRAP_SIZE)),
          THREAD_IN_CACHE);
}

void runtime_main(struct thread *thread)
{
    struct thread_area *area = thread->area;
    const uint32_t reason = area->reason;
    const bool is_log_full = !(area->cursor & 0xff00);

    area->context.mask |= thread->unblocked_faults;

    const struct state_map_entry *state = recover_on_entry(thread, reason);
    const enum state_kind kind = state ? state->kind : STATE_FIXED;
    const bool is_traced = state ? state->is_traced : reason == ENTERS_ON_TRACED_MISS;

    /* The thread continues behind a probe in the same block, so the cache must stay as it is. */
    if (kind == STATE_PROBE || kind == STATE_GO_PROBE)
        hit_probe(thread, state);
    STORE(area->whereabouts, THREAD_IN_RUNTIME);
    leave_if_closed(thread);
    if (kind == STATE_SYSCALL)
        syscalls_begin(thread);
    if (kind == STATE_INTERRUPTED || reason == ENTERS_AFTER_SYSCALL ||
        reason == ENTERS_AFTER_SIGRETURN)
        runtime_resume(thread, false);
    if (is_log_full)
        runtime_resume(thread, is_traced);
    translate(thread, kind == STATE_STALE ? REQUEST_RETRANSLATE : REQUEST_TRANSLATE, is_traced);
}
