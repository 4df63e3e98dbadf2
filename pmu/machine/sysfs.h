/*
 * A tree of PMU directories, wherever it comes from: this kernel's sysfs, a copy of it, or a
 * machine file. Paths are relative to the devices directory, such as "intel_pt/caps/mtc".
 */
#pragma once

#include "pmu/machine/machine_file.h"

struct sysfs;

/*
 * `path` is a directory or a machine file, or NULL for this machine. `check` validates the lines of
 * a machine file. Returns NULL on failure.
 */
struct sysfs *sysfs_open(const char *path, machine_file_check *check, struct problems *problems);

/* Opens a tree that is compiled in, such as soft_pt's. */
struct sysfs *sysfs_open_builtin(const char *machine_file_text);
void sysfs_close(struct sysfs *sysfs);

bool sysfs_is_live(const struct sysfs *sysfs);
bool sysfs_is_machine_file(const struct sysfs *sysfs);

/* The trimmed content, for the caller to free. NULL if it is absent or unreadable. */
char *sysfs_read(const struct sysfs *sysfs, const char *path_format, ...) PRINTF_LIKE(2);

/* The names in a directory, sorted; "" is the root. The caller frees the list. */
string_list sysfs_list(const struct sysfs *sysfs, const char *path_format, ...) PRINTF_LIKE(2);

/* Writes a line to a file of this machine's sysfs. False, with errno set, on failure. */
bool sysfs_write(const struct sysfs *sysfs, const char *text, const char *path_format, ...)
    PRINTF_LIKE(3);
