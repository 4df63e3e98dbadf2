/* A finding is one statement of a verdict, such as a loss or a note, together with its remedy. */
#pragma once

#include "pmu/base/array.h"

struct finding {
    const char *kind; /* the finding's name in JSON */
    uint64_t count;
    char *text;
    char *remedy; /* may be NULL */
};

typedef ARRAY_OF(struct finding) finding_list;

/* Takes ownership of `text`, and copies `remedy`. */
void findings_add(finding_list *findings, const char *kind, uint64_t count, char *text,
                  const char *remedy);
void findings_free(finding_list *findings);
void finding_free(struct finding *finding);
