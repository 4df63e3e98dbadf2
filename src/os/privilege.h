/*
 * auxcap's own capabilities. When they come from the file or the ambient set, they are effective
 * only around the calls that need them. Root is left as it is.
 */
#pragma once

#include <stdbool.h>
#include <stdio.h>

struct privileges {
    bool perfmon; /* CAP_PERFMON, or CAP_SYS_ADMIN, which includes it */
    bool sys_admin;
    bool ipc_lock;
};

/* What auxcap can raise. Capabilities inside a user namespace mean nothing to perf events. */
struct privileges privileges_read(void);

void privileges_raise(void);
void privileges_lower(void);

/* For reading. What a file in /proc shows is decided when it is opened. */
FILE *privileged_fopen(const char *path);

/* For the command, before exec. False if something could not be dropped. */
bool privileges_drop(void);
