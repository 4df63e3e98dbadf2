/* The global and static variables of an ELF file. */
#pragma once

#include "src/symbols/dso.h"

struct variable {
    uint64_t address, size; /* as the linker gave them */
    const char *name;       /* mangled; it lasts as long as the dso */
};

typedef ARRAY_OF(struct variable) variable_list;

/* By address. The caller frees the items. */
variable_list variables_read(const struct dso *dso);

/* NULL if no variable covers the address. */
const struct variable *variables_find(const variable_list *variables, uint64_t address);
