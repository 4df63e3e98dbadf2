/* Counts the gaps in the flow by their cause, and words each cause with its remedy. */
#pragma once

#include "src/flow/event.h"
#include "src/trace/binaries.h"
#include "src/util/hashmap.h"

struct gap_key {
    const struct binary *binary; /* NULL unless the cause lies in one binary's code */
    uintptr_t cause;             /* enum gap_cause */
};

struct gap_count {
    struct gap_key key;
    uint64_t count;
    uint64_t first_address; /* 0 if it is not known */
};

/* A zeroed struct is empty. */
struct gap_counts {
    HASHMAP_OF(struct gap_count) causes; /* in the order in which they first came */
    uint64_t errors;                     /* all gaps but those of GAP_NOT_TRACED */
};

void gap_counts_add(struct gap_counts *counts, const struct flow_event *gap);
void gap_counts_free(struct gap_counts *counts);

/* For JSON, such as "no_code". */
const char *gap_cause_name(enum gap_cause cause);

/* A short phrase, such as "the CPU dropped packets". */
const char *gap_cause_text(enum gap_cause cause);

/*
 * Why the binary's code is missing or doubtful, with a remedy; or NULL. The caller frees the text.
 */
char *binary_explain(struct binaries *binaries, const struct binary *binary);

/* Whole sentences that give the count, the cause and the remedy. The caller frees the text. */
char *gap_count_describe(const struct gap_count *gap, struct binaries *binaries);
