/* The recorded program's code, as far as this machine has it. */
#pragma once

#include "src/trace/recording.h"

enum { SYMBOL_NAME_LIMIT = 256 };

struct location {
    int32_t pid;
    uint64_t address;

    /* Set by name_locations(). */
    const struct binary *binary; /* NULL if nothing was mapped there */
    uint64_t offset;             /* in its file; for the kernel, the address */
    char *symbol;                /* may be NULL; the caller frees it */
    uint64_t symbol_offset;
};

typedef ARRAY_OF(struct location *) location_list;

/* Reads each file once, and only if its build ID is the recorded one. It reorders the list. */
void name_locations(const struct recording *recording, location_list *locations);

enum binary_state {
    BINARY_UNCHECKED, /* it is no file, or the recording has no build ID for it */
    BINARY_MATCHES,   /* in its place, or in perf's cache */
    BINARY_MISSING,
    BINARY_CHANGED,
};

/* If it matches, `path` gets its place, for the caller to free. */
enum binary_state find_binary(const struct binary *binary, char **path);

/* Why this build cannot read symbols, or NULL. */
const char *symbols_obstacle(void);
