/* Answers what the threads of a traced process ask of auxcap. */
#pragma once

#include "src/capture/soft/task.h"

/* Whether a thread of the address space has called since the last requests_serve(). */
static inline bool requests_are_pending(const struct address_space *space)
{
    return __atomic_load_n(&space->cache.control->calls, __ATOMIC_SEQ_CST) != space->seen_calls;
}

/* This may close any address space. */
void requests_serve(struct tracer *tracer, struct address_space *space);

/* Translates a block that a thread is likely to ask for. False if there is no such block. */
bool requests_anticipate(const struct tracer *tracer, struct address_space *space);
