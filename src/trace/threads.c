/* Follows each tid through its FORK and COMM records. */
#include "src/trace/threads.h"

#include "src/trace/maps.h"
#include "src/util/hashmap.h"

#include <sys/param.h>

static bool read_state(const struct record *record, struct thread_state *state)
{
    struct itrace_start_record start;
    struct comm_record comm;
    struct task_record task;

    if (record->type == PERF_RECORD_COMM && comm_record_parse(record->misc, record->body, &comm)) {
        *state = (struct thread_state){.tid = comm.tid, .pid = comm.pid, .cause = THREAD_NAMED};
        if (comm.name.left)
            memcpy(state->name, comm.name.bytes, MIN(comm.name.left, sizeof state->name - 1));
    } else if (record->type == PERF_RECORD_FORK && task_record_parse(record->body, &task)) {
        /* A FORK that perf synthesizes has no time. */
        *state = (struct thread_state){.tid = task.tid,
                                       .pid = task.pid,
                                       .is_new_thread = task.time && task.pid != task.tid,
                                       .cause = task.time ? THREAD_FORKED : THREAD_SEEN,
                                       .parent_tid = task.parent_tid};
    } else if (record->type == PERF_RECORD_ITRACE_START &&
               itrace_start_record_parse(record->body, &start)) {
        *state = (struct thread_state){.tid = start.tid, .pid = start.pid, .cause = THREAD_SEEN};
    } else {
        return false;
    }
    return state->tid >= 0 && state->pid >= 0;
}

void threads_add_record(struct threads *threads, const struct record *record, uint64_t time)
{
    struct thread_state state;

    if (!read_state(record, &state))
        return;
    state.time = time;
    state.order = (uint32_t)threads->states.count;
    if (threads->states.count < THREADS_RECORD_LIMIT)
        *array_push(&threads->states) = state;
    else
        threads->dropped_records++;
}

static int by_time(const void *left_state, const void *right_state)
{
    const struct thread_state *left = left_state;
    const struct thread_state *right = right_state;

    return compare_u64(left->time, right->time) ?: compare_u64(left->order, right->order);
}

static int by_tid(const void *left, const void *right)
{
    return compare_u64((uint32_t)((const struct thread_state *)left)->tid,
                       (uint32_t)((const struct thread_state *)right)->tid)
               ?: by_time(left, right);
}

struct latest_state {
    int32_t key; /* the tid */
    const struct thread_state *state;
};

/* Fills in what the state's own record does not say. Both other states may be NULL. */
static void complete(struct thread_state *state, const struct thread_state *previous,
                     const struct thread_state *parent)
{
    const bool is_forked = state->cause == THREAD_FORKED;

    /* Without times, a thread's COMM can precede its FORK, from another CPU's buffer. */
    const struct thread_state *namesake =
        is_forked && (state->time || !previous) ? parent : previous;

    if (state->cause != THREAD_NAMED && namesake)
        memcpy(state->name, namesake->name, sizeof state->name);
    if (is_forked) {
        state->fork_time = state->time;
    } else if (previous) {
        state->fork_time = previous->fork_time;
        state->is_new_thread = previous->is_new_thread;
    }
}

void threads_finish(struct threads *threads)
{
    HASHMAP_OF(struct latest_state) latest = {0};

    array_sort(&threads->states, by_time);
    array_each (state, &threads->states) {
        const struct latest_state *previous = hashmap_find(&latest, &state->tid);
        const struct latest_state *parent = hashmap_find(&latest, &state->parent_tid);

        complete(state, previous ? previous->state : NULL, parent ? parent->state : NULL);
        hashmap_get(&latest, &state->tid)->state = state;
    }
    threads->tid_count = latest.count;
    hashmap_free(&latest);
    array_sort(&threads->states, by_tid);
}

void threads_free(struct threads *threads)
{
    free(threads->states.items);
}

const struct thread_state *threads_find(const struct threads *threads, int32_t tid, uint64_t time)
{
    const struct thread_state wanted = {.tid = tid, .time = time, .order = UINT32_MAX};
    const struct thread_state *states = threads->states.items;
    const size_t next = array_lower_bound(&threads->states, &wanted, by_tid);

    if (next && states[next - 1].tid == tid)
        return &states[next - 1];
    return next < threads->states.count && states[next].tid == tid ? &states[next] : NULL;
}

int32_t threads_pid_of(const struct threads *threads, int32_t tid, uint64_t time)
{
    const struct thread_state *state = threads_find(threads, tid, time);

    return state ? state->pid : tid < 0 ? ANY_PID : tid;
}
