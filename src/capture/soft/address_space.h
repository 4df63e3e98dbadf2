/*
 * A traced address space: its mappings, its code cache, and the memory that it shares with auxcap.
 */
#pragma once

#include "src/capture/soft/doorbell.h"
#include "src/capture/soft/jit/translate.h"

struct thread_slot {
    struct thread_area *area; /* NULL until the slot is first used */
    struct soft_task *task;   /* NULL if the slot is free */
};

struct address_space {
    pid_t pid;     /* of the process that made the address space */
    uint64_t base; /* of the runtime's window, in the traced process */
    struct code_map map;
    struct code_cache cache;
    struct successors successors;
    int memfd;
    struct doorbell doorbell;
    ARRAY_OF(struct thread_slot) slots;

    uint32_t seen_calls;
    uint64_t last_mapping_time;
    bool is_full; /* no thread gets a translation until all have come out of the cache */
    bool has_reported_gap;
};

struct address_space *address_space_create(void);

/* Tells any threads that remain to return to the program's own code. */
void address_space_destroy(struct address_space *space);

/* Takes over the memfd that is the thread's descriptor `fd`. `alarm` is for the doorbell. */
bool address_space_share(struct address_space *space, pid_t tid, int fd, int alarm);

/* Lets the first threads start. */
void address_space_start(struct address_space *space);

/* Returns NULL if the slot's area cannot be mapped. The pointer is valid until the next call. */
struct thread_slot *address_space_slot(struct address_space *space, uint32_t number);
