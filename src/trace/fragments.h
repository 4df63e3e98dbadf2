/* Cuts chunks into the fragments that their AUX records describe. */
#pragma once

#include "src/trace/recording.h"

typedef ARRAY_OF(struct fragment) fragment_list;

/* The caller frees the list's items. */
fragment_list fragments_of(const struct recording *recording, const struct chunk *chunk);

/* Completes the layout, and opens the decoder's session. Returns the size of all fragments. */
uint64_t fragments_prepare(struct recording *recording, struct problems *problems);
