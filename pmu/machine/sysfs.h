/*
 * A tree of PMU directories, wherever it comes from: this kernel's sysfs, a copy of it, or a
 * machine file. Paths are relative to the devices directory, such as "intel_pt/caps/mtc".
 */
#pragma once

#include "pmu/base/problems.h"

#define SYSFS_DEVICES "/sys/bus/event_source/devices"

struct sysfs;

/* `path` is a directory or a machine file, or NULL for this machine. NULL on failure. */
struct sysfs *sysfs_open(const char *path, struct problems *problems);

/* A tree that is part of the program. */
struct sysfs *sysfs_open_builtin(const char *machine_file_text);
void sysfs_close(struct sysfs *sysfs);

bool sysfs_is_live(const struct sysfs *sysfs);

/* The trimmed content, for the caller to free. NULL if it is absent or unreadable. */
char *sysfs_read(const struct sysfs *sysfs, const char *path_format, ...) PRINTF_LIKE(2);

/* The names in a directory, sorted; "" is the top. The caller frees the list. */
string_list sysfs_list(const struct sysfs *sysfs, const char *path_format, ...) PRINTF_LIKE(2);

/* Writes a line to a file of this machine's sysfs. False, with errno set, on failure. */
bool sysfs_write(const struct sysfs *sysfs, const char *text, const char *path_format, ...)
    PRINTF_LIKE(3);
