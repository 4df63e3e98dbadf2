/* Gives addresses the names of their files and functions. */
#pragma once

#include "src/trace/binaries.h"

struct location {
    uint64_t address;
    const struct binary *binary; /* NULL if the code at the address is not known */
    uint64_t offset;             /* in the binary's file; for the kernel, the address */

    /* Set by location_name(). */
    char *symbol; /* demangled, or NULL; the caller frees it */
    uint64_t symbol_offset;
};

/*
 * The mapping of an address that a chunk's trace ran within the range, or NULL unless all threads
 * that can have made that trace had the same code there.
 */
const struct mapping *location_find_mapping(const struct sideband *sideband,
                                            const struct chunk *chunk, struct time_range range,
                                            uint64_t address);

/* `mapping` may be NULL. */
struct location location_in_mapping(const struct mapping *mapping, uint64_t address);

/* The function there, from a file whose build ID is the recorded one; otherwise NULL. */
const struct symbol *location_function(struct binaries *binaries, const struct location *location);

void location_name(struct binaries *binaries, struct location *location);
