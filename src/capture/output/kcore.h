/* Saves the running kernel's code, which differs from vmlinux because the kernel patches itself. */
#pragma once

#include "src/os/output_file.h"

/* Makes perf's kcore_dir in the output's directory: kallsyms, modules, and the code segments of
 * kcore. */
bool kcore_save(struct output_file *output, struct problems *problems);
