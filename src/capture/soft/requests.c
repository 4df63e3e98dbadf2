/* Every argument of a request is untrusted: a process must not get auxcap to act on another. */
#include "src/capture/soft/requests.h"

#include "src/capture/soft/gaps.h"
#include "src/capture/soft/ptrace/exec.h"
#include "src/capture/soft/ptrace/tracee.h"
#include "src/capture/soft/syscalls.h"

#include <sys/param.h>

/* The outcome of a request. A zeroed answer is the reply 0. */
struct answer {
    uint64_t reply;
    bool must_wait;
    bool ends_trace;
};

static struct answer give_up(struct tracer *tracer, pid_t tid, enum obstacle obstacle)
{
    gaps_add_obstacle(tracer, tid, "the rest of", obstacle);
    return (struct answer){.ends_trace = true};
}

/* Returns false while a thread may still be running translated code. */
static bool empty_cache(struct tracer *tracer, struct address_space *space)
{
    if (!space->is_full)
        code_cache_unlink_all(&space->cache);
    space->is_full = true;
    array_each (slot, &space->slots) {
        if (slot->task &&
            __atomic_load_n(&slot->area->whereabouts, __ATOMIC_SEQ_CST) == THREAD_IN_CACHE)
            return false;
    }
    tasks_drain_space(tracer, space);
    soft_samples_drain(tracer);
    code_cache_empty(&space->cache);
    space->is_full = false;
    return true;
}

static struct translator translator_of(const struct tracer *tracer, struct address_space *space,
                                       pid_t tid)
{
    return (struct translator){&space->cache, &space->map, &tracer->watches, &space->successors,
                               tid};
}

bool requests_anticipate(const struct tracer *tracer, struct address_space *space)
{
    const struct translator translator = translator_of(tracer, space, 0);

    return !space->is_full && translate_ahead(&translator);
}

static struct answer translate(struct tracer *tracer, struct soft_task *task, bool is_stale)
{
    struct address_space *space = task->space;
    const struct translator translator = translator_of(tracer, space, task->tid);
    const uint64_t ip = task->area->context.ip;
    const bool from_traced = task->area->arguments[0];

    if (space->is_full || !code_cache_has_room(&space->cache, TRANSLATION_SIZE_LIMIT)) {
        if (!space->is_full && !space->cache.control->cannot_grow)
            return (struct answer){.reply = TRANSLATE_NEEDS_ROOM};
        if (!empty_cache(tracer, space))
            return (struct answer){.must_wait = true};
    }
    if (is_stale)
        code_cache_drop(&space->cache, (struct block_name){ip & INT64_MAX, from_traced});

    struct translation translation = translate_block(&translator, ip, from_traced);
    if (!translation.has_code) {
        code_map_load(&space->map);
        task_report_mappings(tracer, task);
        translation = translate_block(&translator, ip, from_traced);
    }
    if (translation.obstacle) {
        log_reader_drain(tracer, task);
        pt_encoder_stop_before(&task->encoder, ip, PT_EXIT_ASYNCHRONOUS);
        return give_up(tracer, task->tid, translation.obstacle);
    }
    if (translation.is_gap && task->is_selected && !space->has_reported_gap) {
        gaps_add_changing_code(tracer, task->pid);
        space->has_reported_gap = true;
    }

    /* A thread that had to sleep saves more by fewer requests than it loses by a later reply. */
    const struct control_page *control = space->cache.control;
    while ((task->area->is_asleep || control->cpu == control->tracer_cpu) &&
           translate_ahead(&translator))
        ;
    return (struct answer){.reply = translation.has_code ? TRANSLATE_DONE : TRANSLATE_NO_CODE};
}

/* The runtime asks for the mappings one by one, from address 0 up. */
static uint64_t next_mapping(struct soft_task *task)
{
    if (!task->area->arguments[0]) {
        free(task->mappings.items);
        task->mappings = code_map_all_ranges(&task->space->map);
    }
    if (!task->mappings.count)
        return 0;

    const struct address_range range = task->mappings.items[--task->mappings.count];
    task->area->arguments[0] = range.end;
    return range.start;
}

static bool prepare_fork(struct tracer *tracer, struct soft_task *task, int64_t memfd)
{
    struct address_space *space = address_space_create();

    if (task->child_space || memfd < 0 ||
        !address_space_share(space, task->tid, (int)memfd, tracer->alarm)) {
        gaps_add_obstacle(tracer, task->tid, "a child of", OBSTACLE_NO_MEMORY);
        address_space_destroy(space);
        return false;
    }
    space->base = task->space->base;
    code_map_copy(&space->map, &task->space->map);
    task->child_space = space;
    return true;
}

static void start_forked_child(struct tracer *tracer, struct soft_task *parent, int64_t result)
{
    struct address_space *space = parent->child_space;
    const pid_t pid = result > 0 ? tracee_find_child(task_id(parent), (pid_t)result).pid : 0;

    parent->child_space = NULL;
    if (!space)
        return;
    if (!pid || pid == parent->pid || !code_map_open(&space->map, pid) ||
        !address_space_slot(space, parent->slot)) {
        if (result > 0)
            gaps_add_obstacle(tracer, parent->tid, "a child of", OBSTACLE_NO_ACCESS);
        address_space_destroy(space);
        return;
    }
    tasks_end_process(tracer, pid); /* an earlier process with this ID */
    space->pid = pid;
    *array_push(&tracer->spaces) = space;
    soft_output_fork(&tracer->output, (struct thread_id){pid, pid}, task_id(parent));
    task_join(task_add(tracer, (struct thread_id){pid, pid}, parent), space, parent->slot);
    address_space_start(space);
}

static struct soft_task *task_in_slot(const struct address_space *space, uint64_t slot)
{
    return slot < space->slots.count ? space->slots.items[slot].task : NULL;
}

/* The new task shares the address space. Its parent may have exited already. */
static struct answer start_task(struct tracer *tracer, struct address_space *space, uint32_t slot)
{
    const uint64_t *arguments = space->slots.items[slot].area->arguments;
    const struct soft_task *parent = task_in_slot(space, arguments[1]);
    const struct thread_id parent_id =
        parent ? task_id(parent) : (struct thread_id){space->pid, space->pid};
    const struct thread_id id = tracee_find_child(parent_id, (pid_t)arguments[0]);

    if (!id.tid || task_find(tracer, id.tid)) {
        if (procfs_process_has_ended(space->pid))
            return (struct answer){.ends_trace = true};
        return give_up(tracer, space->pid, OBSTACLE_THREADS);
    }
    soft_output_fork(&tracer->output, id, parent_id);
    task_join(task_add(tracer, id, parent), space, slot);
    return (struct answer){0};
}

static void release_vfork_child(struct tracer *tracer, struct soft_task *child)
{
    if (child->is_seized)
        task_part(tracer, child);
    else
        task_remove(tracer, child);
}

static void note_fatal_signal(struct tracer *tracer, struct soft_task *task, int number)
{
    struct session *session = tracer->session;
    bool is_target = task->pid == session->child->pid;

    array_each (id, &session->plan->target.ids)
        is_target |= *id == task->pid || *id == task->tid;
    task->importance = UINT64_MAX;
    if (is_target)
        session_note_signal(
            session, (struct delivered_signal){number, task->tid, task->encoder.time,
                                               task->pid == session->child->pid ? 0 : task->pid});
}

/* A debugger would set its breakpoints in code that does not run. */
static struct answer leave_another(struct tracer *tracer, const struct soft_task *task, pid_t tid)
{
    const struct soft_task *other = task_find(tracer, tid);

    if (!other || !other->space)
        return (struct answer){0};

    const struct answer answer = give_up(tracer, other->tid, OBSTACLE_DEBUGGER);
    if (other->space == task->space)
        return answer;
    tasks_close_space(tracer, other->space);
    return (struct answer){0};
}

static struct answer answer_request(struct tracer *tracer, struct soft_task *task,
                                    enum request_kind kind)
{
    const uint64_t first = task->area->arguments[0];
    struct soft_task *other = task_in_slot(task->space, first);
    enum obstacle obstacle = OBSTACLE_NONE;

    if (kind == REQUEST_TRANSLATE || kind == REQUEST_RETRANSLATE)
        return translate(tracer, task, kind == REQUEST_RETRANSLATE);
    log_reader_drain(tracer, task);
    switch (kind) {
    case REQUEST_SYSCALL_DONE:
        obstacle = syscalls_note(tracer, task, first);
        break;
    case REQUEST_NEXT_MAPPING:
        return (struct answer){.reply = next_mapping(task)};
    case REQUEST_PREPARE_FORK:
        return (struct answer){.reply = prepare_fork(tracer, task, (int64_t)first)};
    case REQUEST_FORKED:
        start_forked_child(tracer, task, (int64_t)first);
        break;
    case REQUEST_EXIT:
        task_remove(tracer, task);
        break;
    case REQUEST_RELEASE:
        if (other && other != task)
            release_vfork_child(tracer, other);
        break;
    case REQUEST_EXEC:
        return (struct answer){.reply = exec_prepare(tracer, task)};
    case REQUEST_EXEC_FAILED:
        exec_cancel(task);
        break;
    case REQUEST_FATAL_SIGNAL:
        note_fatal_signal(tracer, task, (int)first);
        break;
    case REQUEST_LEAVE:
        return give_up(tracer, task->tid, (enum obstacle)MIN(first, OBSTACLE_COUNT));
    case REQUEST_LEAVE_ANOTHER:
        return leave_another(tracer, task, (pid_t)first);
    default:
        break;
    }
    return obstacle ? give_up(tracer, task->tid, obstacle) : (struct answer){0};
}

static struct answer serve_slot(struct tracer *tracer, struct address_space *space, uint32_t number)
{
    const struct thread_slot *slot = address_space_slot(space, number);

    if (!slot)
        return give_up(tracer, space->pid, OBSTACLE_NO_MEMORY);

    struct thread_area *area = slot->area;
    const enum request_kind kind = __atomic_load_n(&area->request, __ATOMIC_ACQUIRE);
    struct answer answer = {0};

    if (slot->task && kind)
        answer = answer_request(tracer, slot->task, kind);
    else if (slot->task)
        log_reader_drain(tracer, slot->task);
    else if (kind == REQUEST_START)
        answer = start_task(tracer, space, number);
    if (!kind || answer.must_wait || answer.ends_trace)
        return answer;
    area->reply = answer.reply;
    __atomic_store_n(&area->request, REQUEST_NONE, __ATOMIC_SEQ_CST);
    if (__atomic_load_n(&area->is_asleep, __ATOMIC_SEQ_CST))
        doorbell_wake(&area->request);
    return answer;
}

void requests_serve(struct tracer *tracer, struct address_space *space)
{
    struct control_page *control = space->cache.control;

    space->seen_calls = __atomic_load_n(&control->calls, __ATOMIC_SEQ_CST);
    for (uint32_t i = 0; i < COUNT_OF(control->callers); i++) {
        uint64_t callers = __atomic_load_n(&control->callers[i], __ATOMIC_RELAXED)
                               ? __atomic_exchange_n(&control->callers[i], 0, __ATOMIC_SEQ_CST)
                               : 0;

        for (; callers; callers &= callers - 1) {
            const struct answer answer =
                serve_slot(tracer, space, i * 64 + (uint32_t)__builtin_ctzll(callers));

            if (answer.ends_trace) {
                tasks_close_space(tracer, space);
                return;
            }
            if (answer.must_wait)
                __atomic_or_fetch(&control->callers[i], callers & -callers, __ATOMIC_SEQ_CST);
        }
    }
}
