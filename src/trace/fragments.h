/* Splits chunks into the fragments that their AUX records describe. */
#pragma once

#include "src/trace/index.h"

typedef ARRAY_OF(struct fragment) fragment_list;

/* The caller frees the list's items. */
fragment_list fragments_of(const struct aux_index *index, const struct chunk *chunk);

/* Adds a queue for each stream to the index's layout. Returns the total size of all fragments. */
uint64_t fragments_survey(struct aux_index *index);
