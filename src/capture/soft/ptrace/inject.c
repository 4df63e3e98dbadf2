/* Makes a stopped process map the runtime and create its memfd, and sends its threads there. */
#include "src/capture/soft/ptrace/inject.h"

#include "src/capture/soft/ptrace/tracee.h"
#include "src/capture/soft/runtime_image.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

/*
 * Far from the kernel's usual choices, so that the program's mappings keep their addresses, and in
 * the range that the sanitizers leave to the program.
 */
#define FIRST_BASE UINT64_C(0x7e8000000000)
#define BASE_STEP (4 * GIB)

#define CODE(buffer, literal) buffer_put(buffer, literal, sizeof(literal) - 1)

enum {
    USER_CODE_SEGMENT_64 = 0x33,
    SYSCALL_STOP = SIGTRAP | 0x80,
    STUB_SIZE = 192,
    PLAIN_SYSCALL = 9, /* an offset in the stub */
};

struct injection {
    const struct stopped_thread *thread;
    struct address_space *space;
    uint64_t stub;
};

bool inject_read_thread(struct stopped_thread *thread, pid_t tid)
{
    return ptrace(PTRACE_GETREGS, tid, NULL, &thread->registers) == 0 &&
           tracee_request(PTRACE_GETSIGMASK, tid, sizeof thread->mask, (uintptr_t)&thread->mask) ==
               0;
}

static struct context context_of(const struct stopped_thread *thread)
{
    const struct user_regs_struct *r = &thread->registers;

    return (struct context){{r->rax, r->rcx, r->rdx, r->rbx, r->rsp, r->rbp, r->rsi, r->rdi, r->r8,
                             r->r9, r->r10, r->r11, r->r12, r->r13, r->r14, r->r15},
                            r->rip,
                            r->eflags,
                            thread->mask};
}

/* The registers come first, because only the code that they lead to restores the mask. */
static void redirect(pid_t tid, struct user_regs_struct registers)
{
    const uint64_t all = UINT64_MAX;

    registers.orig_rax = UINT64_MAX;
    ptrace(PTRACE_SETREGS, tid, NULL, &registers);
    tracee_request(PTRACE_SETSIGMASK, tid, sizeof all, (uintptr_t)&all);
}

static bool write_memory(const struct address_space *space, uint64_t address, const void *bytes,
                         size_t size)
{
    return pwrite(space->map.memory_fd, bytes, size, (off_t)address) == (ssize_t)size;
}

/* The stub runs a system call, and then by itself returns the thread to where it was. */
static struct buffer make_stub(const struct stopped_thread *thread)
{
    static const enum reg changed[] = {REG_AX, REG_CX, REG_DX, REG_SI, REG_DI,
                                       REG_8,  REG_9,  REG_10, REG_11};
    const struct context context = context_of(thread);
    struct buffer stub = {0};

    CODE(&stub, "\x0f\x05\x89\xc7\xb8"); /* syscall; mov edi, eax; mov eax, SYS_close */
    buffer_put_u32(&stub, SYS_close);
    CODE(&stub, "\x0f\x05\xeb\x08"); /* PLAIN_SYSCALL: syscall; jmp over the mask */
    buffer_put_u64(&stub, context.mask);
    CODE(&stub, "\x48\x8d\x35\xf1\xff\xff\xff\xb8"); /* lea rsi, [mask]; mov eax, ... */
    buffer_put_u32(&stub, SYS_rt_sigprocmask);
    CODE(&stub, "\xbf\x02\0\0\0\xba\0\0\0\0"); /* mov edi, SIG_SETMASK; mov edx, 0 */
    CODE(&stub, "\x41\xba\x08\0\0\0\x0f\x05"); /* mov r10d, 8; syscall */
    for (size_t i = 0; i < COUNT_OF(changed); i++) {
        buffer_put(&stub, (uint8_t[]){changed[i] < 8 ? 0x48 : 0x49, 0xb8 + (changed[i] & 7)}, 2);
        buffer_put_u64(&stub, context.registers[changed[i]]); /* movabs */
    }
    CODE(&stub, "\xff\x25\0\0\0\0"); /* jmp [rip] */
    buffer_put_u64(&stub, context.ip);
    return stub;
}

/* The last page of a file's code, and of the vdso, usually ends in padding. */
static bool place_stub(struct injection *injection)
{
    static const uint8_t zeros[STUB_SIZE];
    const struct address_space *space = injection->space;
    struct buffer stub = make_stub(injection->thread);
    uint8_t tail[STUB_SIZE];

    for (size_t i = space->map.unreported.count; !injection->stub && i-- > 0;) {
        const struct code_mapping *mapping = &space->map.unreported.items[i];
        const uint64_t address = mapping->range.end - sizeof tail;

        if (*mapping->path && !mapping->shared && mapping->protection == (PROT_READ | PROT_EXEC) &&
            pread(space->map.memory_fd, tail, sizeof tail, (off_t)address) == sizeof tail &&
            memcmp(tail, zeros, sizeof tail) == 0 &&
            write_memory(space, address, stub.bytes, stub.size))
            injection->stub = address;
    }
    buffer_free(&stub);
    return injection->stub;
}

/* Only SIGSTOP can arrive. The thread then stops when auxcap detaches. */
static bool run_to_syscall_stop(pid_t tid)
{
    int status = 0;

    do {
        tracee_request(PTRACE_SYSCALL, tid, 0, (uint64_t)tracee_signal_of(status));
        status = tracee_wait(tid);
    } while (status && status != SYSCALL_STOP);
    return status;
}

/* Returns the call's result, or a negative errno. */
static long run_syscall(const struct injection *injection, uint64_t entry, uint64_t number,
                        const uint64_t arguments[6])
{
    const pid_t tid = injection->thread->task->tid;
    struct user_regs_struct registers = injection->thread->registers;

    registers.rip = injection->stub + entry;
    registers.rax = number;
    registers.rdi = arguments[0];
    registers.rsi = arguments[1];
    registers.rdx = arguments[2];
    registers.r10 = arguments[3];
    registers.r8 = arguments[4];
    registers.r9 = arguments[5];
    redirect(tid, registers);
    for (int stop = 0; stop < 2; stop++) { /* entry, then exit */
        if (!run_to_syscall_stop(tid))
            return -ESRCH;
    }
    return ptrace(PTRACE_GETREGS, tid, NULL, &registers) == 0 ? (long)registers.rax : -ESRCH;
}

static uint64_t find_free_window(const struct code_map *map)
{
    range_list ranges = code_map_all_ranges(map);
    uint64_t base = FIRST_BASE;

    array_each (range, &ranges) {
        if (ranges_overlap(*range, (struct address_range){base, base + WINDOW_SIZE}))
            base = round_up(range->end, BASE_STEP);
    }
    free(ranges.items);
    return base;
}

static bool write_starts(struct address_space *space, const stopped_thread_list *threads)
{
    for (uint32_t slot = 0; slot < threads->count; slot++) {
        const struct stopped_thread *thread = &threads->items[slot];
        struct thread_start start = {context_of(thread), thread->restart_code, thread->transferred};

        /* The thread has been set to return the short count, and is to go on instead. */
        if (start.transferred) {
            start.context.ip -= SYSCALL_SIZE;
            start.context.registers[REG_AX] = thread->registers.orig_rax;
            start.context.registers[REG_SI] += start.transferred;
            start.context.registers[REG_DX] -= start.transferred;
        }
        if (!write_memory(space, space->base + thread_start_offset(slot), &start, sizeof start) ||
            !address_space_slot(space, slot))
            return false;
    }
    return true;
}

static bool load(const struct tracer *tracer, const struct injection *injection,
                 const stopped_thread_list *threads, uint64_t predecessor)
{
    struct address_space *space = injection->space;
    const struct soft_task *first = injection->thread->task;
    struct runtime_header header = *runtime_image_header();
    const long base = run_syscall(
        injection, PLAIN_SYSCALL, SYS_mmap,
        (uint64_t[6]){find_free_window(&space->map), STACKS_AT + threads->count * STACK_SIZE,
                      PROT_READ | PROT_WRITE | PROT_EXEC,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, UINT64_MAX});

    space->base = (uint64_t)base;
    space->map.ignored = (struct address_range){space->base, space->base + WINDOW_SIZE};
    strcpy(header.memfd_name, "auxcap");
    if (base < 0 ||
        !write_memory(space, space->base, runtime_image,
                      (size_t)(runtime_image_end - runtime_image)) ||
        !write_memory(space, space->base, &header, sizeof header))
        return false;

    header.memfd =
        (int)run_syscall(injection, 0, SYS_memfd_create,
                         (uint64_t[6]){space->base + offsetof(struct runtime_header, memfd_name),
                                       MFD_CLOEXEC | MFD_ALLOW_SEALING});
    header.threads = (uint32_t)threads->count;
    header.predecessor = predecessor;
    header.has_limit = first->has_limit;
    header.limit = first->limit;
    return header.memfd >= 0 &&
           address_space_share(space, first->tid, header.memfd, tracer->alarm) &&
           write_memory(space, space->base, &header, sizeof header) && write_starts(space, threads);
}

static void start_threads(struct tracer *tracer, const struct injection *injection,
                          const stopped_thread_list *threads)
{
    static const uint8_t zeros[STUB_SIZE];
    struct address_space *space = injection->space;

    for (uint32_t slot = 0; slot < threads->count; slot++) {
        const struct stopped_thread *thread = &threads->items[slot];
        struct user_regs_struct registers = thread->registers;

        registers.rip = space->base + runtime_image_header()->start;
        registers.rdi = space->base + thread_start_offset(slot);
        redirect(thread->task->tid, registers);
        task_join(thread->task, space, slot);
    }
    write_memory(space, injection->stub, zeros, sizeof zeros);
    *array_push(&tracer->spaces) = space;
    tracer->samples.last_base = space->base;
    address_space_start(space);
}

enum obstacle inject_runtime(struct tracer *tracer, const stopped_thread_list *threads,
                             uint64_t predecessor)
{
    const struct soft_task *first = threads->items[0].task;
    struct injection injection = {threads->items, address_space_create(), 0};
    enum obstacle obstacle = OBSTACLE_NONE;

    injection.space->pid = first->pid;
    if (threads->items[0].registers.cs != USER_CODE_SEGMENT_64) {
        obstacle = OBSTACLE_32_BIT;
    } else if (threads->count > THREAD_LIMIT) {
        obstacle = OBSTACLE_THREADS;
    } else if (!code_map_open(&injection.space->map, first->tid)) {
        obstacle = OBSTACLE_NO_ACCESS;
    } else {
        code_map_load(&injection.space->map);
        if (!place_stub(&injection) || !load(tracer, &injection, threads, predecessor))
            obstacle = OBSTACLE_NO_MEMORY;
    }

    if (obstacle)
        address_space_destroy(injection.space);
    else
        start_threads(tracer, &injection, threads);
    array_each (thread, threads) {
        tracee_request(PTRACE_DETACH, thread->task->tid, 0, 0);
        thread->task->is_seized = false;
    }
    return obstacle;
}
