/* A kernel's symbols, as /proc/kallsyms has them. Without the privilege, every address is 0. */
#pragma once

#include "src/symbols/symbols.h"

#include <stdio.h>

#define KALLSYMS_PATH "/proc/kallsyms"

struct kernel_symbol {
    uint64_t address;
    char type; /* as nm has it */
    const char *name;
    bool in_module; /* or in other code that is not the kernel's image, such as BPF */
};

/* Calls `visit` for each symbol until that returns false. It closes `list`, which may be NULL. */
void kallsyms_each(FILE *list, bool (*visit)(void *context, const struct kernel_symbol *symbol),
                   void *context);

/* Its functions, with their addresses for offsets. It closes `list` likewise. */
void kallsyms_load(FILE *list, struct symbol_file *file);

bool is_kernel_code(const struct kernel_symbol *symbol);
