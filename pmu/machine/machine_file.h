/* A machine file: one "path:content" line for each line in sysfs, as `grep -r .` gives. */
#pragma once

#include "pmu/base/problems.h"

#define SYSFS_DEVICES "/sys/bus/event_source/devices"

struct machine_file;

/* Returns NULL if `content` is valid for `path`, or else the words that complete "PATH needs". */
typedef const char *machine_file_check(const char *path, const char *content);

/* Returns NULL on failure. `check` is called for each line, and may be NULL. */
struct machine_file *machine_file_load(const char *path, machine_file_check *check,
                                       struct problems *problems);

/* Like machine_file_load(), but parses `text`, and takes ownership of it. */
struct machine_file *machine_file_parse(char *text, const char *path, machine_file_check *check,
                                        struct problems *problems);
void machine_file_free(struct machine_file *file);

/* The caller frees both results. The list is unsorted and may repeat a name. */
char *machine_file_read(const struct machine_file *file, const char *path);
string_list machine_file_list(const struct machine_file *file, const char *directory);
