/*
 * CPU event names, such as INST_RETIRED.ANY_P, through libpfm4. It supports only this host's CPU.
 */
#pragma once

#include "pmu/machine/format.h"

struct libpfm_event {
    uint32_t type; /* a PMU's type, or PERF_TYPE_RAW if libpfm4 does not know the PMU */
    uint64_t config;
    uint64_t config1;
    uint64_t config2;
    bool exclude_user; /* from libpfm4's modifiers, as in INST_RETIRED:k=1:ANY_P */
    bool exclude_kernel;
};

enum libpfm_result {
    LIBPFM_FOUND,
    LIBPFM_UNKNOWN_NAME,
    LIBPFM_BAD_ATTRIBUTES, /* the event exists, but not with these unit masks or modifiers */
    LIBPFM_ABSENT,         /* the library is not installed */
};

/* `reason` gets libpfm4's error message, or the remedy for LIBPFM_ABSENT. */
enum libpfm_result libpfm_encode(const char *name, struct libpfm_event *event, const char **reason);

typedef void libpfm_visitor(void *context, const char *name, const char *description);

/* Visits this CPU's events; once `typed` has a ':' or '.', that event's unit masks. */
void libpfm_list(const char *typed, libpfm_visitor *visit, void *context);
