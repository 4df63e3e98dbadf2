/* Makes, restores and deletes the .old copy of a file. */
#include "src/os/backup.h"

#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

static bool exists(const char *path)
{
    struct stat status;

    return lstat(path, &status) == 0;
}

static char *first_free_name(const char *path)
{
    for (unsigned number = 2;; number++) {
        char *name = xasprintf("%s.%u", path, number);

        if (!exists(name))
            return name;
        free(name);
    }
}

static void restore_displaced(const struct backup *backup)
{
    if (backup->displaced)
        rename(backup->displaced, backup->name);
}

int backup_make(struct backup *backup, const char *path)
{
    int error = 0;

    *backup = (struct backup){xstrdup(path), xasprintf("%s.old", path), NULL};
    if (exists(backup->name))
        backup->displaced = first_free_name(backup->name);
    if (backup->displaced && rename(backup->name, backup->displaced) != 0) {
        error = errno;
    } else if (rename(path, backup->name) != 0) {
        error = errno;
        restore_displaced(backup);
    }
    if (error)
        backup_free(backup);
    return error;
}

void backup_restore(const struct backup *backup)
{
    if (backup->path && rename(backup->name, backup->path) == 0)
        restore_displaced(backup);
}

void backup_delete_displaced(const struct backup *backup)
{
    if (backup->displaced)
        unlink(backup->displaced);
}

void backup_delete(const struct backup *backup)
{
    if (backup->path && unlink(backup->name) == 0)
        restore_displaced(backup);
}

void backup_free(struct backup *backup)
{
    free(backup->path);
    free(backup->name);
    free(backup->displaced);
    *backup = (struct backup){0};
}

void backup_list_free(backup_list *backups)
{
    array_each (backup, backups)
        backup_free(backup);
    free(backups->items);
    *backups = (backup_list){0};
}
