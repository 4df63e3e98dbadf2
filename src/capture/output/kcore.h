/* Saves the running kernel's code, which differs from vmlinux because the kernel patches itself. */
#pragma once

#include "src/os/output_file.h"
#include "src/symbols/kernel_modules.h"

/*
 * Makes perf's kcore_dir in the output's directory: kallsyms, modules, and the code segments of
 * kcore.
 */
bool kcore_save(struct output_file *output, struct problems *problems);

/* Notes in kcore_dir that its code is wrong for a part of these modules' trace. */
void kcore_mark_replaced(const struct output_file *output, const kernel_module_list *modules,
                         struct problems *problems);
