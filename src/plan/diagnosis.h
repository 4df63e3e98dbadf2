/* Whether a machine can trace and, for what it cannot, why. It goes by the evidence alone. */
#pragma once

#include "pmu/family.h"
#include "pmu/machine/machine.h"

enum finding_state {
    FINDING_YES,
    FINDING_NO,
    FINDING_UNKNOWN,
};

struct finding {
    const char *subject;
    enum finding_state state;
    char *detail;
};

typedef ARRAY_OF(struct finding) finding_list;

/* A finding for each family, then for what the user may do. */
finding_list diagnose(struct machine *machine);
void finding_list_free(finding_list *findings);

/* Why the machine has no PMU of the family, or NULL if nothing shows that. The caller frees it. */
char *explain_absence(struct machine *machine, const struct family *family);
