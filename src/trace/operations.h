/* Reads the records of a trace of sampled operations, each with its thread and its time. */
#pragma once

#include "src/decode/operation.h"
#include "src/trace/recording.h"

struct operation_visitor {
    void *context;

    /* Returns false to end the reading. What `id` does not know is -1, or a time of 0. */
    bool (*operation)(void *context, const struct operation *operation, const struct sample_id *id);
};

/* Whether the recording's trace is of that kind. */
bool operations_are_recorded(const struct recording *recording);

/* Visits one stream after the other. Returns how many records were damaged, and so left out. */
uint64_t operations_read(struct recording *recording, const struct operation_visitor *visitor);
