/* Finds or saves a finished file that another program has renamed, removed or replaced. */
#pragma once

#include "pmu/base/problems.h"

/*
 * `fd` is open for reading, and was created at `path`. Returns the path that now has its content,
 * for the caller to free, or NULL after an error. A path other than `path` comes with a warning.
 */
char *rescue_output(int fd, const char *path, struct problems *problems);
