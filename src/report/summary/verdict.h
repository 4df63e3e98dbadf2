/* The verdict on a recording: whether its trace is complete, and what is missing. */
#pragma once

#include "src/report/summary/findings.h"
#include "src/report/summary/stats.h"

/* If several verdicts apply, the last in this list wins. */
enum verdict_kind {
    VERDICT_GOOD,
    VERDICT_LOSSY,
    VERDICT_EMPTY,
    VERDICT_UNCHECKED, /* this build or the file's metadata did not let auxcap read all the trace */
    VERDICT_UNFINISHED,
};

struct verdict {
    enum verdict_kind kind;
    struct finding reason;
    finding_list losses;
    finding_list notes;        /* from notes_add(); they do not change the verdict */
    bool reason_is_first_loss; /* the reason includes the text and the remedy of that loss */
};

/* If `stats` was collected without decoding, the verdict rests on the records alone. */
struct verdict verdict_make(const struct recording *recording, const struct summary_stats *stats);
void verdict_free(struct verdict *verdict);

const char *verdict_name(enum verdict_kind kind);
