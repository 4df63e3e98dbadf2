/* A machine file: one "path:content" line for each line in sysfs, as `grep -r .` gives. */
#pragma once

#include "pmu/base/problems.h"

struct machine_file;

/* NULL on failure. */
struct machine_file *machine_file_load(const char *path, struct problems *problems);

/* Takes over `text`. */
struct machine_file *machine_file_parse(char *text, const char *path, struct problems *problems);
void machine_file_free(struct machine_file *file);

/* The caller frees both results. The list is unsorted and may repeat a name. */
char *machine_file_read(const struct machine_file *file, const char *path);
string_list machine_file_list(const struct machine_file *file, const char *directory);
