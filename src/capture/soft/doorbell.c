/*
 * Passes the runtime's wake-ups on to the tracer, and holds the robust futex that shows it lives.
 */
#include "src/capture/soft/doorbell.h"

#include "pmu/base/file.h"

#include <errno.h>
#include <linux/futex.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { THREAD_STACK_SIZE = 128 << 10 };

void doorbell_wake(uint32_t *futex)
{
    syscall(SYS_futex, futex, FUTEX_WAKE, INT32_MAX);
}

static void *pass_on_wakeups(void *argument)
{
    /* A robust pthread mutex would keep this list in the shared memory, which is untrusted. */
    static __thread struct robust_list_head head;
    static __thread struct robust_list entry;
    struct doorbell *doorbell = argument;
    struct control_page *control = doorbell->control;

    entry.next = &head.list;
    head = (struct robust_list_head){.list.next = &entry,
                                     .futex_offset = (intptr_t)&control->tracer - (intptr_t)&entry};
    syscall(SYS_set_robust_list, &head, sizeof head);
    __atomic_store_n(&control->tracer, (uint32_t)gettid(), __ATOMIC_SEQ_CST);
    sem_post(&doorbell->started);

    for (uint32_t seen = 0; !__atomic_load_n(&doorbell->is_closing, __ATOMIC_SEQ_CST);) {
        /* With the timeout, not even a program that writes to the futex can hold up the end. */
        syscall(SYS_futex, &control->wakeups, FUTEX_WAIT, seen, &(struct timespec){.tv_sec = 5});
        seen = __atomic_load_n(&control->wakeups, __ATOMIC_SEQ_CST);
        eventfd_write(doorbell->alarm, 1);
    }
    return NULL;
}

bool doorbell_open(struct doorbell *doorbell, struct control_page *control, int alarm)
{
    pthread_attr_t attributes;

    *doorbell = (struct doorbell){.control = control, .alarm = alarm};
    sem_init(&doorbell->started, false, 0);
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, THREAD_STACK_SIZE);
    if (pthread_create(&doorbell->thread, &attributes, pass_on_wakeups, doorbell) == 0)
        TEMP_FAILURE_RETRY(sem_wait(&doorbell->started));
    else
        doorbell->control = NULL;
    pthread_attr_destroy(&attributes);
    return doorbell->control;
}

void doorbell_close(struct doorbell *doorbell)
{
    if (!doorbell->control)
        return;
    __atomic_store_n(&doorbell->is_closing, true, __ATOMIC_SEQ_CST);
    __atomic_add_fetch(&doorbell->control->wakeups, 1, __ATOMIC_SEQ_CST);
    doorbell_wake(&doorbell->control->wakeups);
    pthread_join(doorbell->thread, NULL);
    doorbell->control = NULL;
}
