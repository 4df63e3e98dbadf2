/* A kernel's symbols, as /proc/kallsyms has them. Without the privilege, every address is 0. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#define KALLSYMS_PATH "/proc/kallsyms"
#define KERNEL_BINARY "[kernel.kallsyms]" /* perf's name for the kernel's image */

struct kernel_symbol {
    uint64_t address;
    char type; /* as nm has it */
    const char *name;
    const char *module; /* as in "[ext4]" or "[bpf]"; empty for the kernel's image */
};

/* Calls `visit` for each symbol until that returns false. It closes `list`, which may be NULL. */
void kallsyms_each(FILE *list, bool (*visit)(void *context, const struct kernel_symbol *symbol),
                   void *context);

bool kallsyms_is_kernel_code(const struct kernel_symbol *symbol);
