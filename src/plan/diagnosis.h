/* Diagnoses what a machine can trace and, where the evidence shows a cause, why it cannot. */
#pragma once

#include "pmu/family.h"
#include "pmu/machine/machine.h"

enum diagnosis_state {
    DIAGNOSIS_YES,
    DIAGNOSIS_NO,
    DIAGNOSIS_UNKNOWN,
};

struct diagnosis {
    const char *subject;
    enum diagnosis_state state;
    char *detail;
};

typedef ARRAY_OF(struct diagnosis) diagnosis_list;

/* A diagnosis for each family, then for the user's permissions, locked memory and the CPUs. */
diagnosis_list diagnosis_run(struct machine *machine);
void diagnosis_list_free(diagnosis_list *diagnoses);

/* Whether the machine has a PMU of this name or family that auxcap can trace with. */
bool diagnosis_can_trace(struct machine *machine, const char *name);

/* Why the machine has no PMU of the family, or NULL if unknown. The caller frees the text. */
char *diagnosis_why_missing(struct machine *machine, const struct family *family);
