/* The fragments of all CoreSight buffers in the order of time, with what is known around each. */
#pragma once

#include "src/trace/fragments.h"
#include "src/trace/recording.h"

enum { FRAGMENT_BLOCK_SIZE = 16 * 1024 };

struct scheduled_fragment {
    struct fragment fragment;
    const struct chunk *chunk;
    uint64_t time;  /* of its AUX record, which follows its trace; 0 if that is not known */
    uint64_t order; /* a time for sorting, which never goes back within a buffer */
    int32_t tid;    /* of its AUX record, or -1 */

    bool follows_loss; /* or another snapshot */
    bool ends_in_loss;
    bool ends_in_pause; /* TRBE stopped for its interrupt, while the CPU ran on */
    bool continues;     /* no AUX record tells that the trace unit restarted before it */
};

typedef ARRAY_OF(struct scheduled_fragment) fragment_schedule;

/* The caller frees the items. */
fragment_schedule fragment_schedule_of(const struct recording *recording);

/* Reads up to FRAGMENT_BLOCK_SIZE bytes from offset `from`, and returns their number. */
size_t scheduled_fragment_read(struct recording *recording,
                               const struct scheduled_fragment *scheduled, uint64_t from,
                               uint8_t *bytes);

/* A start that all CPUs of a formatted fragment share: its first source's first timestamp, or 0. */
uint64_t scheduled_fragment_first_ticks(struct recording *recording,
                                        const struct scheduled_fragment *scheduled);
