/*
 * Narrows a recording to the newest part of each stream, so that a decode pass takes a bounded
 * time. Between excerpt_begin() and excerpt_end(), the recording's index has only that part, under
 * the same stream numbers. A stream that is cut starts at an arbitrary byte, as a snapshot does.
 */
#pragma once

#include "src/trace/recording.h"

enum { ALL_SNAPSHOTS = 0 };

struct excerpt {
    uint64_t bytes;
    uint64_t available_bytes; /* that no budget would have left out */
    uint64_t whole_bytes;     /* of all snapshots */
    bool *is_cut;             /* by stream: its budget left some of its trace out */

    struct aux_index whole;
    bool had_snapshots;
};

/*
 * The new bytes of each stream. A snapshot includes the earlier trace that it continues without a
 * gap. The caller frees the array.
 */
__attribute__((returns_nonnull)) uint64_t *excerpt_stream_sizes(const struct aux_index *index,
                                                                uint32_t snapshot);

/*
 * For each stream, `budgets` has the most bytes, and `ends` how many to leave out at the end, or is
 * NULL.
 */
void excerpt_begin(struct excerpt *excerpt, struct recording *recording, uint32_t snapshot,
                   const uint64_t *budgets, const uint64_t *ends);
void excerpt_end(struct excerpt *excerpt, struct recording *recording);

/*
 * The `ends` that leave out a snapshot's trace after a time, but for some kilobytes. It is NULL if
 * `time` is 0, or if the format has no fast way to its timestamps. The caller frees the array.
 */
uint64_t *excerpt_late_bytes(struct recording *recording, uint32_t snapshot, uint64_t time);
