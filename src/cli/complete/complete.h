/* Completion. The shells' scripts pass on the command line, and get the candidates from here. */
#pragma once

#include "pmu/machine/machine.h"
#include "src/cli/cli.h"

/* Handles "auxcap complete LINE". `commands` ends with NULL. */
int complete(const struct command *const *commands, const char *line);

struct completion {
    const char *word; /* under the cursor, as far as it has been typed */
    size_t stem;      /* how much of it is settled: a candidate replaces the rest */
    string_list lines;
    bool goes_on; /* the word is not finished by a candidate, so no space is to follow */
};

/* Adds `text`, with `ending` after it, if it starts with what has been typed. */
void offer(struct completion *completion, const char *text, const char *ending,
           const char *description);

void complete_event(struct completion *completion, struct machine *machine);
