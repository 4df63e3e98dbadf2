/*
 * The modules that a kernel has loaded. A module that is rebuilt and loaded again usually gets the
 * same address, so only its address and its build ID together identify its symbols.
 */
#pragma once

#include "pmu/base/array.h"
#include "src/symbols/kallsyms.h"
#include "src/util/build_id.h"

#define MODULES_PATH "/proc/modules"

struct kernel_module {
    char *name;
    uint64_t start;
    uint64_t size; /* includes the data, which from Linux 6.4 lies elsewhere */
    struct build_id id;
    bool is_replaced; /* another module has had its addresses */
};

typedef ARRAY_OF(struct kernel_module) kernel_module_list;

/* Reads /proc/modules and closes `file`, which may be NULL. The result is sorted by name. */
kernel_module_list kernel_modules_read(FILE *file);
void kernel_modules_free(kernel_module_list *modules);

/* Whether that build is at that address, and nothing has replaced it. A missing ID matches any. */
bool kernel_modules_have(const kernel_module_list *modules, uint64_t start,
                         const struct build_id *id);

/*
 * The lines with which a copy of kallsyms says which modules it describes, for the caller to free.
 * They have the form of absolute symbols, which perf ignores.
 */
char *kernel_modules_write_symbols(const kernel_module_list *modules);

/* Returns whether the symbol is one of those lines, and adds its module to the list. */
bool kernel_modules_read_symbol(kernel_module_list *modules, const struct kernel_symbol *symbol);
