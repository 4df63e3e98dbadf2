/* The word being completed, and the candidates that have been found for it. */
#pragma once

#include "pmu/base/array.h"

struct completion {
    const char *word;  /* the word under the cursor, as far as it has been typed */
    size_t stem;       /* the length of the prefix to keep; a candidate replaces the rest */
    string_list lines; /* each is "CANDIDATE<tab>DESCRIPTION" */
    bool is_partial;   /* a candidate does not finish the word, so no space may follow */
};

/* Adds `text` followed by `ending` as a candidate, if that starts with what has been typed. */
void completion_add(struct completion *completion, const char *text, const char *ending,
                    const char *description);
