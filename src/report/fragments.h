/* Cuts chunks into the fragments that their AUX records describe. */
#pragma once

#include "src/report/recording.h"

typedef ARRAY_OF(struct fragment) fragment_list;

/* The caller frees the list's items. */
fragment_list fragments_of(const struct recording *recording, const struct chunk *chunk);

/* Completes the recording's layout, and opens the decoder's session for it. */
void fragments_prepare(struct recording *recording, struct problems *problems);
