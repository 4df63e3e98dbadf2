/* Completion. The shells' scripts pass on the command line, and get the candidates from here. */
#pragma once

#include "pmu/machine/machine.h"
#include "src/cli/cli.h"
#include "src/cli/complete/candidates.h"

/*
 * Handles "auxcap complete LINE [WHOLE]". `line` ends at the cursor, and `whole` also has the text
 * after the cursor. `commands` ends with NULL.
 */
int complete_line(const struct command *const *commands, const char *line, const char *whole);

/* Adds the candidates for the value of -e. */
void complete_event(struct completion *completion, struct machine *machine);

/* What a command line says about the code that it traces. The strings are borrowed. */
struct typed_target {
    const char *ids;     /* the value of --pid or --tid, or NULL */
    const char *binary;  /* the value of --binary, or NULL */
    const char *command; /* may be NULL */
    bool all_tasks;
};

/* Adds the IDs of the running processes, or of their threads, as the next item of a list. */
void complete_task(struct completion *completion, bool threads);

/* Adds the names of the target's functions. */
void complete_function(struct completion *completion, const struct typed_target *target);
