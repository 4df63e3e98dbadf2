/*
 * auxcap's own capabilities. When they come from the file or the ambient set, they are effective
 * only around the calls that need them. Root's capabilities are never changed.
 */
#pragma once

#include <stdbool.h>
#include <stdio.h>

struct privileges {
    bool perfmon; /* CAP_PERFMON, or the broader CAP_SYS_ADMIN */
    bool sys_admin;
    bool ipc_lock;
};

/* The permitted capabilities. Those inside a user namespace mean nothing to perf events. */
struct privileges privileges_read(void);

void privileges_raise(void);
void privileges_lower(void);

/* Opens a file for reading with capabilities raised, because /proc checks them at open time. */
FILE *privileges_fopen(const char *path);

/* The command calls this before exec. Returns false if a capability could not be dropped. */
bool privileges_drop(void);
