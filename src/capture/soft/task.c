/* A task's way into the cache and out of it. */
#include "src/capture/soft/tracer.h"

#include "pmu/base/number.h"
#include "src/capture/soft/jit/emit.h"
#include "src/capture/soft/jit/translate.h"

#include <sys/param.h>

enum { TRACE_BUFFER_SIZE = 64 * 1024 };

struct task *task_find(const struct session *session, pid_t tid)
{
    array_each (task, &session->tasks) {
        if ((*task)->tid == tid)
            return *task;
    }
    return NULL;
}

struct task *task_add(struct session *session, pid_t tid, pid_t pid)
{
    struct task *task = xcalloc(1, sizeof *task);

    *task = (struct task){.tid = tid, .pid = pid, .leaving = session->stopping};
    encoder_init(&task->encoder, session->psb_period);
    *array_push(&session->tasks) = task;
    return task;
}

static void set_mode(struct task *task, enum task_mode mode)
{
    if (task->space) {
        task->space->in_cache += mode == TASK_CACHED;
        task->space->in_cache -= task->mode == TASK_CACHED;
    }
    task->mode = mode;
}

static void empty_log(struct task *task)
{
    task->area->next_entry = task->unread_entry = LOG_SIZE;
}

bool task_move(struct task *task, struct space *space)
{
    if (task->space)
        space_leave(task->space, task->area);
    task->area = space ? space_join(space) : NULL;
    task->space = task->area ? space : NULL;
    if (task->area)
        empty_log(task);
    return task->area;
}

static bool has_task_of(const struct session *session, pid_t pid)
{
    array_each (task, &session->tasks) {
        if ((*task)->pid == pid)
            return true;
    }
    return false;
}

void task_remove(struct session *session, struct task *task)
{
    task_drain(session, task);
    encoder_flush(&task->encoder);
    output_trace(session, task);
    if (task->encoder.packets.size)
        history_keep_ended(session, task);
    array_each (slot, &session->tasks) {
        if (*slot == task)
            *slot = session->tasks.items[--session->tasks.count];
    }

    /* perf drops a process's maps with its first thread, so that one is the last to exit. */
    if (task->is_claimed && task->tid != task->pid)
        output_exit(session, task->pid, task->tid);
    if (task->is_claimed && !has_task_of(session, task->pid))
        output_exit(session, task->pid, task->pid);
    set_mode(task, TASK_NATIVE);
    task_move(task, NULL);
    buffer_free(&task->encoder.packets);
    free(task);
}

static void encode_branch(struct encoder *encoder, uint8_t branch, uint64_t target)
{
    if (branch == BRANCH_INDIRECT)
        encoder_indirect(encoder, target);
    else
        encoder_conditional(encoder, branch == BRANCH_TAKEN);
}

/* The program can write to the log, so an index from there is checked like any input. */
static void add_sync_point(struct task *task, uint32_t entry)
{
    const struct cache *cache = &task->space->cache;
    const uint32_t point = (uint32_t)task->area->destinations[entry];

    if (task->area->branches[entry] != BRANCH_INDIRECT && point < cache->points.count)
        encoder_sync(&task->encoder, cache->points.items[point].ip);
}

void task_drain(struct session *session, struct task *task)
{
    struct encoder *encoder = &task->encoder;
    const struct thread_area *area = task->area;

    encoder->time = session_time(session);
    if (task->mode != TASK_CACHED)
        return;

    const uint32_t end = __atomic_load_n(&area->next_entry, __ATOMIC_ACQUIRE);
    uint32_t entry = task->unread_entry;
    for (; entry > end; entry--) {
        const uint8_t branch = area->branches[entry];

        if (branch != BRANCH_INDIRECT) {
            encoder_conditional(encoder, branch == BRANCH_TAKEN);
            if (encoder_wants_sync(encoder))
                add_sync_point(task, entry);
            continue;
        }
        /* The last target is the place for a sync point: this one may turn out to be no code. */
        if (encoder_wants_sync(encoder) && encoder->has_target)
            encoder_sync(encoder, encoder->target);
        encoder_indirect(encoder, area->destinations[entry]);
    }
    task->unread_entry = entry;
    if (encoder->packets.size >= TRACE_BUFFER_SIZE)
        output_trace(session, task);
}

/* Undoes what the trap's "syscall" did, but for RCX, which is spilled before every trap. */
static void undo_trap(struct task *task)
{
    registers *values = &task->registers;

    values->rip -= SYSCALL_SIZE;
    values->rax = values->orig_rax;
    values->orig_rax = UINT64_MAX;
}

bool task_recover(struct session *session, struct task *task, bool trapped)
{
    registers *values = &task->registers;
    const bool was_cached = task->mode == TASK_CACHED;

    task_drain(session, task);
    set_mode(task, TASK_NATIVE);
    task->killed = !tracee_get_registers(task->tid, values);
    if (task->killed)
        task->encoder.on = false; /* where it had got to is unknown */
    if (task->killed || !was_cached)
        return false;
    empty_log(task);
    if (trapped)
        undo_trap(task);

    const uint64_t offset = values->rip - task->space->address;
    if (offset >= CODE_SIZE)
        return false;

    const struct point *point = cache_point_at(&task->space->cache, (uint32_t)offset);
    const unsigned spilled = point->spilled | (trapped ? 1U << REG_11 : 0);
    for (unsigned reg = 0; reg < REG_COUNT; reg++) {
        if (spilled & bit(reg))
            *register_at(values, reg) = task->area->spills[reg];
    }
    values->rip = point->ip_is == IP_IN_TARGET
                      ? task->area->target
                      : point->ip + (point->ip_is == IP_ADVANCING ? offset - point->offset : 0);
    if (point->unlogged != BRANCH_NONE)
        encode_branch(&task->encoder, point->unlogged, values->rip);
    return point->ip_is == IP_IN_TARGET;
}

void task_resume(const struct task *task, int signal_number)
{
    const enum __ptrace_request request = task->mode == TASK_CACHED     ? PTRACE_SYSEMU
                                          : task->mode == TASK_STEPPING ? PTRACE_SINGLESTEP
                                                                        : PTRACE_SYSCALL;

    tracee_request(request, task->tid, 0, (uint64_t)signal_number);
}

void task_detach(struct session *session, struct task *task, int signal_number)
{
    if (task->killed)
        return;

    /* A new task has the GS base of its parent, whether or not it has an area yet. */
    if (task->registers.gs_base &&
        (!task->space || task->registers.gs_base - task->space->address < sizeof(struct region)))
        task->registers.gs_base = 0;
    encoder_stop_before(&task->encoder, task->registers.rip);
    tracee_set_registers(task->tid, &task->registers);
    tracee_request(PTRACE_DETACH, task->tid, 0, (uint64_t)signal_number);
    task_remove(session, task);
}

void release_process(struct session *session, struct task *member, const char *reason)
{
    if (reason && !member->leaving) {
        AUTO_FREE char *name = tracee_name(member->tid);

        problem_warning(session->job->problems, NOWHERE, NULL,
                        "the trace of %s ends early, because %s. It ran on untraced", name, reason);
        output_gap(session, member);
    }
    array_each (task, &session->tasks) {
        if ((*task)->pid == member->pid && !(*task)->leaving) {
            (*task)->leaving = true;
            tracee_request(PTRACE_INTERRUPT, (*task)->tid, 0, 0);
        }
    }
}

void task_await_others(struct task *task)
{
    set_mode(task, TASK_AWAITING_OTHERS);
}

static void note_gap(struct session *session, struct task *task)
{
    if (task->in_gap)
        return;

    AUTO_FREE char *name = tracee_name(task->pid);
    problem_warning(session->job->problems, NOWHERE, NULL,
                    "%s ran code that can change, such as a JIT's. Its trace has a gap from there "
                    "to the next system call",
                    name);
    output_gap(session, task);
}

/* Translations can be reused only while no task is in one. Unlinking them brings all tasks out. */
static bool make_room(struct task *task)
{
    struct space *space = task->space;

    if (translate_has_room(&space->cache))
        return true;
    cache_forget(&space->cache);
    if (!space->in_cache)
        emit_reset(&space->cache);
    return !space->in_cache;
}

void task_continue(struct session *session, struct task *task, bool by_table)
{
    struct space *space = task->space;
    registers *values = &task->registers;

    if (task->killed)
        return;
    if (task->leaving) {
        task_detach(session, task, 0);
        return;
    }
    if (!make_room(task)) {
        set_mode(task, TASK_AWAITING_ROOM);
        return;
    }

    const struct site site = translate(&space->cache, &space->map, values->rip, by_table);
    task->encoder.time = session_time(session);
    if (site.kind == SITE_TRANSLATED || site.kind == SITE_SYSCALL || site.kind == SITE_TRAP)
        encoder_start(&task->encoder, values->rip);
    else
        encoder_stop_before(&task->encoder, values->rip);
    if (site.kind == SITE_UNSUPPORTED) {
        release_process(session, task, site.reason);
        task_await_others(task);
        return;
    }
    if (site.kind == SITE_TRAP)
        encoder_enter_kernel(&task->encoder);
    if (site.kind == SITE_VOLATILE)
        note_gap(session, task);
    task->in_gap = site.kind == SITE_VOLATILE;
    if (site.kind == SITE_TRANSLATED)
        values->rip = space->address + site.offset;
    values->gs_base = space_address_of(space, task->area);
    values->orig_rax = UINT64_MAX;
    set_mode(task, site.kind == SITE_TRANSLATED ? TASK_CACHED : TASK_NATIVE);
    tracee_set_registers(task->tid, values);
    task_resume(task, 0);
}
