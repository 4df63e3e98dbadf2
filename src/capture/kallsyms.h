/* The running kernel's symbols and modules. Without the privilege, every address reads as 0. */
#pragma once

#include "pmu/base/array.h"

struct kernel_symbol {
    uint64_t address;
    char type; /* as nm has it */
    const char *name;
    bool in_module; /* or in other code that is not the kernel's image, such as BPF */
};

/* Calls `visit` for each symbol until that returns false. */
void kallsyms_each(bool (*visit)(void *context, const struct kernel_symbol *symbol), void *context);

bool is_kernel_code(const struct kernel_symbol *symbol);
