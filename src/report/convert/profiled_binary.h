/* Decides which of the binaries that ran a branch profile is for. */
#pragma once

#include "src/report/convert/branch_counts.h"

/*
 * `wanted` is a copy of the binary, or the path or the file name that the recording has for it.
 * If `wanted` is NULL, this takes the obvious binary. Returns a function of the binary, or NULL
 * after an error that lists the candidates.
 */
const struct flow_function *profiled_binary_choose(const struct branch_counts *counts,
                                                   const char *wanted, struct problems *problems);
