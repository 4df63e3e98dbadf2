/* The source lines of call sites and branches. Each address is looked up in DWARF only once. */
#pragma once

#include "src/report/explain/place.h"
#include "src/util/hashmap.h"

struct source_line {
    struct source_key {
        uint64_t address;
        uint64_t maps_valid_until;
        int64_t pid;
    } key;
    char *path; /* NULL without line information */
    char *text; /* " at file.c:12", made safe for a terminal; or "" */
    unsigned line;
};

/* A zeroed table is empty. */
typedef HASHMAP_OF(struct source_line) source_lines;

/* The result lasts until the next call. */
const struct source_line *source_lines_get(source_lines *lines, const struct flow *flow,
                                           int32_t pid, uint64_t time, uint64_t address);
void source_lines_free(source_lines *lines);
