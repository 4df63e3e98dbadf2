/* Renames a file to PATH.old, in a way that can be undone without any loss. */
#pragma once

#include "pmu/base/array.h"

/* A zeroed struct stands for no backup, and the functions below then do nothing. */
struct backup {
    char *path;
    char *name; /* PATH.old */

    /* The first free name of PATH.old.2, PATH.old.3, ..., which holds the earlier PATH.old. */
    char *displaced;
};

typedef ARRAY_OF(struct backup) backup_list;

/* Returns 0, or an errno with nothing changed. */
int backup_make(struct backup *backup, const char *path);

/* Puts both files back. This is async-signal-safe. */
void backup_restore(const struct backup *backup);

/* For when a new file has replaced PATH: deletes the earlier PATH.old. */
void backup_delete_displaced(const struct backup *backup);

/* For when PATH was to be replaced without a backup: deletes it, and puts PATH.old back. */
void backup_delete(const struct backup *backup);

/* Changes no file. The struct is zeroed afterwards. */
void backup_free(struct backup *backup);
void backup_list_free(backup_list *backups);
