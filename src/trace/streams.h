/* Joins a recording's chunks into streams, and finds the gaps in them. */
#pragma once

#include "src/trace/recording.h"

#define NO_GAP UINT64_MAX

struct owner owner_of(int32_t cpu, int32_t tid);
int compare_owners(struct owner left, struct owner right);

/* Completes the chunks, and gives the transfers and the starts their owners. */
void streams_find(struct recording *recording);

/* The owner's first transfer that ends at or after `end`, and of those the longest; or NULL. */
const struct transfer *first_transfer(const transfer_list *transfers, struct owner owner,
                                      uint64_t end);

/* The first place in the chunk, from `from` on, after which a full buffer lost trace. */
uint64_t find_gap(const struct recording *recording, const struct chunk *chunk, uint64_t from);

/* Whether it starts wherever a ring that is overwritten had wrapped. */
bool chunk_starts_blind(const struct recording *recording, const struct chunk *chunk);
