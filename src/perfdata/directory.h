/* The files beside `data` in perf's directory form: data.N from --threads, and those of --kcore. */
#pragma once

#include "pmu/base/array.h"

/* The names, relative to the directory, sorted. The caller frees the list. */
string_list directory_list_parts(const char *directory);

/* Whether the part holds records. */
bool directory_part_has_records(const char *name);

/*
 * Opens a part in order to copy it. The directory may come from someone else, so a symbolic link
 * is not followed. Returns a descriptor of a regular file, or -1 with errno set.
 */
int directory_open_part(const char *directory, const char *name);
