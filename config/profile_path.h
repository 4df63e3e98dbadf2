/* Where a profile's name leads. */
#pragma once

#include "pmu/base/problems.h"

/* Those that can be found by name, sorted. The caller frees the list. */
string_list profile_names(void);

/* The first sentence of the comment that the file starts with, or "". The caller frees it. */
char *profile_purpose(const char *path);

/* The file that `-p NAME` means, for the caller to free: a path, or a profile found by name. */
char *profile_locate(const char *name, struct problems *problems);
