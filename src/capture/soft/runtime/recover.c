/*
 * Recovers the program's own registers from a thread at any instruction of translated code or of a
 * gate. So no signal has to wait for the end of a block, and a handler sees the true context.
 */
#include "src/capture/soft/runtime/runtime.h"

enum {
    AX = 1 << REG_AX,
    CX = 1 << REG_CX,
    MASK_REGISTERS = AX | CX | 1 << REG_DX | 1 << REG_SI | 1 << REG_DI | 1 << REG_10 | 1 << REG_11,
};

static bool is_between(uint64_t ip, const void *start, const void *end)
{
    return ip >= ADDRESS(start) && ip < ADDRESS(end);
}

bool recover_is_possible(uint64_t ip)
{
    return !is_between(ip, &runtime_header, runtime_data) ||
           is_between(ip, gate_log_and_look_up, gate_enter_end) ||
           is_between(ip, gate_exit_unblocked, gate_signal);
}

/* `spilled` has a bit for each register whose value is in the thread's context already. */
static void take_registers(struct thread *thread, const struct context *interrupted,
                           unsigned spilled)
{
    struct context *context = &thread->area->context;

    for (unsigned reg = 0; reg < REG_COUNT; reg++) {
        if (!(spilled >> reg & 1))
            context->registers[reg] = interrupted->registers[reg];
    }
    context->flags = interrupted->flags;
}

/* `distance` is how far the thread has come from the entry's offset. */
static unsigned spilled_registers(const struct state_map_entry *state, uint64_t distance)
{
    switch ((enum state_kind)state->kind) {
    case STATE_COPY:
    case STATE_FIXED:
        return 0;
    case STATE_SPILLED:
    case STATE_CALLED:
        return 1U << state->reg;
    case STATE_SPILLING_3:
        return (distance ? CX : 0) | (distance > SPILL_SIZE ? AX : 0) |
               (distance > 2 * (uint64_t)SPILL_SIZE ? 1U << state->reg : 0);
    case STATE_AT_TARGET:
        return CX | AX;
    default:
        return distance ? 1U << state->reg : 0;
    }
}

static void apply_state(struct thread *thread, const struct state_map_entry *state,
                        uint64_t distance)
{
    const bool is_logged = (state->kind == STATE_EXIT && distance >= SPILL_SIZE + LOGGING_SIZE) ||
                           (state->kind == STATE_CALLED && distance >= LOGGING_SIZE);

    if (state->kind != STATE_AT_TARGET)
        thread->area->context.ip = state->ip + (state->kind == STATE_COPY ? distance : 0);
    if (!is_logged)
        channel_log_branches(thread, state->unlogged);
    if (state->kind == STATE_INTERRUPTED)
        channel_log_event(thread, LOG_KERNEL, 0);
}

const struct state_map_entry *recover_on_entry(struct thread *thread, uint32_t reason)
{
    const struct state_map_entry *states = window_at(STATES_AT);

    if (reason == ENTERS_AFTER_SYSCALL)
        syscalls_end(thread);
    if (reason == ENTERS_AFTER_SIGRETURN)
        thread->area->context.ip = thread->sigreturn_ip;
    if (reason >= ENTERS_ON_UNTRACED_MISS)
        return NULL;
    apply_state(thread, &states[reason], SPILL_SIZE + LOGGING_SIZE);
    return &states[reason];
}

/* The thread has left the runtime for `resume`, but has done nothing there. */
static void undo_exit(struct thread *thread)
{
    const struct thread_area *area = thread->area;
    struct signal_frame *frame = pointer_to(area->context.registers[REG_SP] - sizeof(uint64_t));

    if (area->resume == ADDRESS(gate_sigreturn))
        frame->machine.gregs[REG_RIP] = (greg_t)thread->sigreturn_ip;
    if (area->resume == ADDRESS(gate_syscall))
        syscalls_cancel(thread);
}

static void recover_in_gate(struct thread *thread, const struct context *interrupted)
{
    const struct thread_area *area = thread->area;
    const uint64_t ip = interrupted->ip;

    if (ip < ADDRESS(gate_syscall)) {
        uint32_t word;

        take_registers(thread, interrupted, CX | AX);
        __builtin_memcpy(&word, (const uint8_t *)area + area->cursor, sizeof word);
        channel_log_branches(thread, ip < ADDRESS(gate_logged) ? word : 0);
    } else if (ip == ADDRESS(gate_syscall) || ip == ADDRESS(gate_sigreturn)) {
        take_registers(thread, interrupted, CX);
        undo_exit(thread);
    } else if (ip < ADDRESS(gate_sigreturn)) {
        take_registers(thread, interrupted, CX);
        recover_on_entry(thread, ENTERS_AFTER_SYSCALL);
    } else if (ip < ADDRESS(gate_enter)) {
        take_registers(thread, interrupted, ip == ADDRESS(gate_after_sigreturn) ? 0 : CX);
        recover_on_entry(thread, ENTERS_AFTER_SIGRETURN);
    } else if (ip < ADDRESS(gate_enter_end)) {
        take_registers(thread, interrupted, ip < ADDRESS(gate_enter_saved) ? CX : MASK_REGISTERS);
        recover_on_entry(thread, ip == ADDRESS(gate_enter)
                                     ? (uint32_t)interrupted->registers[REG_CX]
                                     : area->reason);
    } else {
        undo_exit(thread);
    }
}

void recover_context(struct thread *thread, const struct context *interrupted)
{
    const uint64_t offset = interrupted->ip - ADDRESS(window_at(CODE_AT));

    if (offset < CACHE_SIZE_LIMIT) {
        const struct state_map_entry *state =
            state_map_find(window_at(STATES_AT), LOAD(control_page()->state_count), offset);

        take_registers(thread, interrupted, spilled_registers(state, offset - state->offset));
        apply_state(thread, state, offset - state->offset);
    } else if (is_between(interrupted->ip, &runtime_header, runtime_data)) {
        recover_in_gate(thread, interrupted);
    } else {
        take_registers(thread, interrupted, 0);
        thread->area->context.ip = interrupted->ip;
    }
}
