/* Names the global and static variables at the data addresses of samples. */
#pragma once

#include "src/report/samples/scope.h"
#include "src/symbols/variables.h"

struct dso_variables {
    const struct dso *key;
    variable_list variables;
};

/* It starts zeroed, but for `scope`. */
struct data_names {
    const struct sample_scope *scope;
    HASHMAP_OF(struct dso_variables) dsos;
};

struct data_name {
    char *symbol; /* demangled, for the caller to free; NULL if no variable is known there */
    uint64_t offset;
    const char *file;
};

struct data_name data_names_find(struct data_names *names, const struct sample_id *id,
                                 uint64_t address);
void data_names_free(struct data_names *names);
