/* The files that an earlier run of --split has left, which must not mix with this run's files. */
#pragma once

#include "pmu/base/problems.h"
#include "src/os/backup.h"

/* Renames each recording PATH.N to PATH.N.old. After a failure, nothing has changed. */
bool earlier_parts_set_aside(backup_list *parts, const char *path, struct problems *problems);

/* Call this when the new part `name` is complete. */
void earlier_parts_note_replaced(backup_list *parts, const char *name);

/* For a run that leaves no part. The list is empty afterwards. */
void earlier_parts_restore(backup_list *parts);
