/* What the user may do with perf events on a machine. */
#pragma once

#include "pmu/host.h"

#define NO_LOCK_LIMIT UINT64_MAX

/*
 * Of another machine only the settings are known, not the user. There this describes a user without
 * capabilities, and what is unknown is taken as allowed.
 */
struct access {
    bool certain; /* it is this machine, and so a refusal is an error */
    bool events;
    bool kernel;
    bool cpu_wide;
    uint64_t own_lock_limit; /* locked memory that this process can count on */
    uint64_t lock_limit;     /* the same, plus the allowance that all the user's processes share */
};

struct access access_of(const struct host *host, bool is_this_machine);

/* Reports something that `access` does not allow: as an error if that is certain. */
void access_refuse(const struct access *access, struct problems *problems, struct place place,
                   const char *term, const char *format, ...) PRINTF_LIKE(5);
