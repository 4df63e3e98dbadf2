/*
 * A thread of auxcap for each address space. The runtime has no descriptor to write to, so it wakes
 * this thread through a futex. The kernel tells the runtime when this thread has died.
 */
#pragma once

#include "src/capture/soft/runtime/abi.h"

#include <pthread.h>
#include <semaphore.h>

struct doorbell {
    struct control_page *control; /* NULL if the thread is not running */
    int alarm;
    pthread_t thread;
    sem_t started;
    bool is_closing;
};

/* Each wake-up is passed on to the eventfd `alarm`. */
bool doorbell_open(struct doorbell *doorbell, struct control_page *control, int alarm);
void doorbell_close(struct doorbell *doorbell);

/* For a word in memory that is shared with a traced process. */
void doorbell_wake(uint32_t *futex);
