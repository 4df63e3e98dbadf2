/* What the user may do with perf events on a machine. */
#pragma once

#include "pmu/machine/host.h"

#define NO_LOCK_LIMIT UINT64_MAX

/*
 * For a machine file only the sysctls are known, not the user. The struct then describes a user
 * without capabilities, and whatever is unknown counts as allowed.
 */
struct permissions {
    bool is_this_machine;    /* if so, a denial is an error; otherwise a warning */
    bool events;             /* perf_event_open is allowed at all */
    int open_error;          /* without `events`, the errno of perf_event_open */
    bool kernel;             /* may clear exclude_kernel */
    bool cpu_wide;           /* may open events with pid -1 */
    bool probes;             /* may define uprobes and kprobes */
    uint64_t own_lock_limit; /* RLIMIT_MEMLOCK, which this process has to itself */
    uint64_t lock_limit;     /* plus perf_event_mlock_kb, which the user's processes share */
};

struct permissions permissions_read(const struct host *host, bool is_this_machine);

/* Why perf_event_open is denied, and the remedy. The caller frees the text. */
char *permissions_explain_denial(const struct permissions *permissions, const struct host *host);

/* Reports a missing permission: as an error on this machine, as a warning for a machine file. */
void permissions_deny(const struct permissions *permissions, struct problems *problems,
                      struct source_location location, const char *term, const char *format, ...)
    PRINTF_LIKE(5);
