/* Where a profile's name leads. */
#pragma once

#include "pmu/base/problems.h"

/* The directories that hold profiles, the user's first. The caller frees the list. */
string_list profile_directories(void);

/* The file that `-p NAME` means, for the caller to free: a path, or a profile found by name. */
char *profile_locate(const char *name, struct problems *problems);
