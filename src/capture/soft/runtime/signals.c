/*
 * Wraps the program's signal handlers, so that they run translated and see the program's own
 * registers. The kernel still chooses the thread, the stack and the mask. An ignored signal is
 * never wrapped or blocked, so the kernel discards the signal as it does for an untraced program.
 */
#include "src/capture/soft/runtime/runtime.h"

#define BIT(signal_number) (UINT64_C(1) << ((signal_number)-1))
#define FAULTS (BIT(SIGSEGV) | BIT(SIGBUS) | BIT(SIGILL) | BIT(SIGFPE) | BIT(SIGTRAP))
#define JOB_CONTROL (BIT(SIGCONT) | BIT(SIGTSTP) | BIT(SIGTTIN) | BIT(SIGTTOU))

/* These are wrapped even without a handler, for the sake of the trace's end and the core dump. */
#define DUMP_CORE (FAULTS | BIT(SIGABRT) | BIT(SIGQUIT) | BIT(SIGSYS) | BIT(SIGXCPU) | BIT(SIGXFSZ))

enum {
    DEFAULT_HANDLER = 0,
    IGNORING_HANDLER = 1,
    FIRST_QUEUED_SIGNAL = 32,
    HAS_RESTORER = 0x04000000,
    EXPOSES_TAG_BITS = 0x800,
    TRAP_FLAG = 1 << 8,
    DIRECTION_FLAG = 1 << 10,
    RESUME_FLAG = 1 << 16,
};

/* The kernel clears all other flags. */
#define KNOWN_FLAGS                                                                    \
    (SA_NOCLDSTOP | SA_NOCLDWAIT | SA_SIGINFO | SA_ONSTACK | SA_RESTART | SA_NODEFER | \
     SA_RESETHAND | HAS_RESTORER | EXPOSES_TAG_BITS)

uint64_t signals_wrapped;

/* The gate blocks the signals that postponing would reorder, cancel, or rob of their handler. */
static uint64_t never_postponed;

/* The index in mcontext_t of each register. */
static const uint8_t frame_order[REG_COUNT] = {REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RSP, REG_RBP,
                                               REG_RSI, REG_RDI, REG_R8,  REG_R9,  REG_R10, REG_R11,
                                               REG_R12, REG_R13, REG_R14, REG_R15};

void signals_block(uint64_t mask)
{
    KERNEL(rt_sigprocmask, SIG_BLOCK, ADDRESS(&mask), 0, sizeof mask);
}

static long kernel_action(int number, const struct action *action, struct action *old)
{
    return KERNEL(rt_sigaction, (uint64_t)number, ADDRESS(action), ADDRESS(old), sizeof(uint64_t));
}

static bool needs_wrapping(int number, const struct action *action)
{
    return action->handler == DEFAULT_HANDLER ? DUMP_CORE & BIT(number)
                                              : action->handler != IGNORING_HANDLER;
}

static void set_action(struct process *process, int number, struct action action)
{
    if (needs_wrapping(number, &action)) {
        action.flags &= KNOWN_FLAGS;
        action.mask &= ~(BIT(SIGKILL) | BIT(SIGSTOP));
        process->actions[number - 1] = action;
        signals_wrapped |= BIT(number);
        if (number >= FIRST_QUEUED_SIGNAL || action.flags & SA_RESETHAND ||
            JOB_CONTROL & BIT(number))
            never_postponed |= BIT(number);
        if (action.handler == DEFAULT_HANDLER)
            action.flags = HAS_RESTORER | SA_ONSTACK | SA_RESTART;
        action.handler = ADDRESS(gate_signal);
        action.flags |= SA_SIGINFO;
    }
    kernel_action(number, &action, NULL);
}

void signals_wrap_all(struct process *process)
{
    for (int number = 1; number <= SIGNAL_COUNT; number++) {
        struct action action = {.handler = IGNORING_HANDLER};

        kernel_action(number, NULL, &action);
        if (needs_wrapping(number, &action))
            set_action(process, number, action);
    }
}

void signals_unwrap_all(const struct process *process, const void *wrapper)
{
    for (int number = 1; number <= SIGNAL_COUNT; number++) {
        struct action action = {0};

        kernel_action(number, NULL, &action);
        if (action.handler == ADDRESS(wrapper))
            kernel_action(number, &process->actions[number - 1], NULL);
    }
}

long signals_change_action(struct thread *thread)
{
    const struct context *context = &thread->area->context;
    const int number = (int)syscall_argument(context, 0);
    const struct action *wanted = pointer_to(syscall_argument(context, 1));
    struct action *old = pointer_to(syscall_argument(context, 2));
    struct action action;

    if (syscall_argument(context, 3) != sizeof action.mask)
        return -EINVAL;
    if (wanted && !memory_is_readable(ADDRESS(wanted), sizeof *wanted))
        return -EFAULT;
    if (number < 1 || number > SIGNAL_COUNT || (wanted && (number == SIGKILL || number == SIGSTOP)))
        return -EINVAL;
    if (wanted)
        action = *wanted;

    const long result = kernel_action(number, NULL, old);
    if (result == 0 && old && old->handler == ADDRESS(gate_signal))
        *old = thread->process->actions[number - 1];
    if (!wanted)
        return result;
    set_action(thread->process, number, action);

    /* The masks are also those of a vfork child's parent, whose handler remains. */
    if (!needs_wrapping(number, &action) && thread->process != &thread->own_process) {
        signals_wrapped &= ~BIT(number);
        never_postponed &= ~BIT(number);
    }
    return result;
}

void signals_prepare_exit(struct thread *thread, bool runs_program_code)
{
    struct thread_area *area = thread->area;
    const bool is_on_signal_stack =
        area->context.registers[REG_SP] - ADDRESS(thread->signal_stack.ss_sp) <
        thread->signal_stack.ss_size;

    /*
     * The kernel would not see from the runtime's stack pointer that the alternate stack is in use,
     * and would overwrite the frames there.
     */
    area->gate_mask = is_on_signal_stack ? signals_wrapped : never_postponed;

    /* A blocked fault kills without a handler. System calls still get the program's own mask. */
    thread->unblocked_faults =
        runs_program_code ? area->context.mask & FAULTS & signals_wrapped : 0;
    area->context.mask &= ~thread->unblocked_faults;
}

void signals_return(struct thread *thread)
{
    struct signal_frame *frame =
        pointer_to(thread->area->context.registers[REG_SP] - sizeof frame->return_address);
    greg_t *ip = &frame->machine.gregs[REG_RIP];

    /* The kernel answers a bad frame with SIGSEGV. */
    if (!memory_is_readable(ADDRESS(ip), sizeof *ip))
        runtime_resume_at_gate(thread, gate_syscall);
    thread->sigreturn_ip = (uint64_t)*ip;
    *ip = (greg_t)gate_after_sigreturn;
    runtime_resume_at_gate(thread, gate_sigreturn);
}

static void queue_again(const siginfo_t *info)
{
    KERNEL(rt_tgsigqueueinfo, (uint64_t)KERNEL(getpid, 0), (uint64_t)KERNEL(gettid, 0),
           (uint64_t)info->si_signo, ADDRESS(info));
}

/* The frame of an earlier signal, if this signal has interrupted the start of gate_signal. */
static struct signal_frame *frame_below(const struct signal_frame *frame)
{
    const uint64_t ip = (uint64_t)frame->machine.gregs[REG_RIP];

    return ip >= ADDRESS(gate_signal) && ip < ADDRESS(gate_signal_blocked)
               ? pointer_to((uint64_t)frame->machine.gregs[REG_RSP])
               : NULL;
}

static bool is_fault(const siginfo_t *info)
{
    return FAULTS & BIT(info->si_signo) && info->si_code > 0;
}

static bool must_wait(const struct signal_frame *frame)
{
    const struct thread *thread;

    for (; frame_below(frame); frame = frame_below(frame))
        ;
    if (!recover_is_possible((uint64_t)frame->machine.gregs[REG_RIP]))
        return true;
    __asm__("mov %%gs:%c1, %0" : "=r"(thread) : "i"(AREA_THREAD));
    return thread->unblocked_faults & BIT(frame->info.si_signo) && !is_fault(&frame->info);
}

bool signals_postpone(struct signal_frame *frame)
{
    if (!must_wait(frame))
        return false;
    signals_block(BIT(frame->info.si_signo));
    queue_again(&frame->info);
    frame->mask |= BIT(frame->info.si_signo); /* until gate_exit sets the mask */
    return true;
}

/* The signal arrives again at the program's own instruction, and takes its default action. */
_Noreturn static void die(struct thread *thread, struct signal_frame *frame)
{
    const int number = frame->info.si_signo;

    channel_request(thread, REQUEST_FATAL_SIGNAL, (uint64_t)number, 0);
    signals_block(BIT(number));
    kernel_action(number, &(struct action){0}, NULL);
    queue_again(&frame->info);
    frame->mask = ~BIT(number);
    gate_return_from_signal(frame);
}

/* A system call that attaching has interrupted fails as if the signal had interrupted it. */
static void settle_restart(struct thread *thread, const struct action *action)
{
    struct context *context = &thread->area->context;
    const uint64_t code = thread->start.restart_code;

    if (!code)
        return;
    if (thread->start.transferred ||
        !(code == RESTART_ALWAYS || (code == RESTART_IF_ASKED && action->flags & SA_RESTART))) {
        context->registers[REG_AX] = (uint64_t)-EINTR;
        syscalls_end(thread);
    }
    thread->start.restart_code = RESTART_NOT;
}

static void recover_from_frame(struct thread *thread, const struct signal_frame *frame)
{
    const greg_t *saved = frame->machine.gregs;
    struct context interrupted = {.ip = (uint64_t)saved[REG_RIP],
                                  .flags = (uint64_t)saved[REG_EFL]};

    for (unsigned reg = 0; reg < REG_COUNT; reg++)
        interrupted.registers[reg] = (uint64_t)saved[frame_order[reg]];
    recover_context(thread, &interrupted);
}

static void correct_frame(const struct thread *thread, struct signal_frame *frame)
{
    const struct context *context = &thread->area->context;
    greg_t *saved = frame->machine.gregs;

    if (is_fault(&frame->info) && ADDRESS(frame->info.si_addr) == (uint64_t)saved[REG_RIP])
        frame->info.si_addr = pointer_to(context->ip);
    for (unsigned reg = 0; reg < REG_COUNT; reg++)
        saved[frame_order[reg]] = (greg_t)context->registers[reg];
    saved[REG_RIP] = (greg_t)context->ip;
    frame->mask |= thread->unblocked_faults;
}

/* Moves the thread's context from the interrupted instruction to the start of the handler. */
static void enter_handler(struct thread *thread, struct signal_frame *frame)
{
    struct context *context = &thread->area->context;
    const int number = frame->info.si_signo;

    runtime_lock();

    const struct action action = thread->process->actions[number - 1];
    if (action.flags & SA_RESETHAND && DUMP_CORE & BIT(number) && !thread->process->is_restored)
        set_action(thread->process, number,
                   (struct action){DEFAULT_HANDLER, action.flags, action.restorer, action.mask});
    runtime_unlock();

    settle_restart(thread, &action);
    correct_frame(thread, frame);
    channel_log_event(thread, LOG_INTERRUPT, (uint64_t)number);
    if (action.handler == DEFAULT_HANDLER || thread->unblocked_faults & BIT(number))
        die(thread, frame);
    if (context->flags & TRAP_FLAG)
        channel_request(thread, REQUEST_LEAVE, OBSTACLE_SINGLE_STEP, 0);

    context->ip = action.handler;
    context->flags &= ~(uint64_t)(TRAP_FLAG | DIRECTION_FLAG | RESUME_FLAG);
    context->registers[REG_AX] = 0;
    context->registers[REG_DI] = (uint64_t)number;
    context->registers[REG_SI] = ADDRESS(&frame->info);
    context->registers[REG_DX] = ADDRESS(&frame->flags);
    context->registers[REG_SP] = ADDRESS(frame);
    if (frame->stack.ss_size)
        thread->signal_stack = frame->stack;
}

void signals_deliver(struct thread *thread, struct signal_frame *frame, uint64_t mask)
{
    /*
     * Signals that were pending together have stacked their frames. The oldest frame comes first.
     */
    for (const struct signal_frame *done = NULL; done != frame;) {
        struct signal_frame *next = frame;

        while (frame_below(next) != done)
            next = frame_below(next);
        if (!done)
            recover_from_frame(thread, next);
        enter_handler(thread, next);
        done = next;
    }
    thread->area->context.mask = mask | thread->unblocked_faults;
    runtime_resume(thread, false);
}
