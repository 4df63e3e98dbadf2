/* Finds profiles by name: the user's, then the installed profiles, then the built-in profiles. */
#pragma once

#include "pmu/base/problems.h"

/* The sorted names of all profiles that can be found by name. The caller frees the list. */
string_list profile_names(void);

/*
 * Returns the text of the profile that `-p NAME` selects, or NULL on failure. Sets `path` to the
 * file name for messages, or to NULL if there is no such profile. The caller frees both strings.
 */
char *profile_read(const char *name, char **path, struct problems *problems);

/* The first sentence of the profile's opening comment, or "". The caller frees the result. */
char *profile_purpose(const char *name);

/* Whether profile_read() would return a text. */
bool profile_exists(const char *name);
