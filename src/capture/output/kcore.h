/* A copy of the running kernel's code, which differs from its file as it patches itself. */
#pragma once

#include "pmu/base/problems.h"

/* Makes kcore_dir in `directory`, as perf has it: kallsyms, modules, and kcore cut down to code. */
bool kcore_save(const char *directory, struct problems *problems);
void kcore_remove(const char *directory);
