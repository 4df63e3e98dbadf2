/*
 * What the flags of a PERF_RECORD_AUX mean. Each driver uses the flags in its own way, so each
 * family has a table of causes. The first row that matches a record explains the row's flags.
 */
#pragma once

#include <stdint.h>

enum aux_condition {
    AUX_ALWAYS,
    AUX_WITH_DATA,
    AUX_BEFORE_ANY_DATA, /* the record is empty, and so is the stream up to the record */
};

enum aux_effect {
    AUX_GAP_AFTER,  /* trace is missing after the record's data */
    AUX_GAP_BEFORE, /* trace is missing before the record's data */
    AUX_LOSS_WITHIN,
    AUX_NO_LOSS,
};

struct aux_cause {
    uint32_t flags; /* the record has all of these; 0 ends a table */
    enum aux_condition condition;
    enum aux_effect effect;
    const char *kind; /* the name in JSON */
    const char *text; /* a clause that "N times" completes */
    const char *remedy;
};

/* These explain the flags that a family's own table leaves. */
extern const struct aux_cause aux_common_causes[];
