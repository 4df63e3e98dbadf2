/* What the user may do with perf events on a machine. */
#pragma once

#include "pmu/machine/host.h"

#define NO_LOCK_LIMIT UINT64_MAX

/*
 * Of another machine only the settings are known, not the user. There this describes a user without
 * capabilities, and what is unknown is taken as allowed.
 */
struct access {
    bool certain; /* it is this machine, and so a refusal is an error */
    bool events;
    int refusal; /* without `events`, the errno of perf_event_open */
    bool kernel;
    bool cpu_wide;
    bool probes;             /* may define uprobes and kprobes */
    uint64_t own_lock_limit; /* locked memory that this process can count on */
    uint64_t lock_limit;     /* the same, plus the allowance that all the user's processes share */
};

struct access access_of(const struct host *host, bool is_this_machine);

/* Why there are no `events`, and the remedy. The caller frees it. */
char *access_explain_refusal(const struct access *access, const struct host *host);

/* Reports something that `access` does not allow: as an error if that is certain. */
void access_refuse(const struct access *access, struct problems *problems, struct place place,
                   const char *term, const char *format, ...) PRINTF_LIKE(5);
