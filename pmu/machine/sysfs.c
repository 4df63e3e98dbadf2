/* Reads PMU files from a directory or from a machine file, through one interface. */
#include "pmu/machine/sysfs.h"

#include "pmu/base/file.h"
#include "pmu/base/text.h"

#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

/* Either `root` or `file` is set. */
struct sysfs {
    char *root;
    struct machine_file *file;
    bool live;
};

struct sysfs *sysfs_open(const char *path, machine_file_check *check, struct problems *problems)
{
    struct sysfs *sysfs = xcalloc(1, sizeof *sysfs);
    struct stat status;

    sysfs->live = !path;
    if (!path || (stat(path, &status) == 0 && S_ISDIR(status.st_mode))) {
        sysfs->root = xstrdup(path ?: SYSFS_DEVICES);
        return sysfs;
    }
    sysfs->file = machine_file_load(path, check, problems);
    if (sysfs->file)
        return sysfs;
    free(sysfs);
    return NULL;
}

struct sysfs *sysfs_open_builtin(const char *machine_file_text)
{
    struct sysfs *sysfs = xcalloc(1, sizeof *sysfs);
    struct problems none = {0};

    sysfs->file = machine_file_parse(xstrdup(machine_file_text), "", NULL, &none);
    assert(sysfs->file);
    return sysfs;
}

void sysfs_close(struct sysfs *sysfs)
{
    if (!sysfs)
        return;
    machine_file_free(sysfs->file);
    free(sysfs->root);
    free(sysfs);
}

bool sysfs_is_live(const struct sysfs *sysfs)
{
    return sysfs->live;
}

bool sysfs_is_machine_file(const struct sysfs *sysfs)
{
    return sysfs->file != NULL;
}

char *sysfs_read(const struct sysfs *sysfs, const char *path_format, ...)
{
    va_list arguments;

    va_start(arguments, path_format);
    AUTO_FREE char *path = xvasprintf(path_format, arguments);
    va_end(arguments);
    if (sysfs->file)
        return machine_file_read(sysfs->file, path);

    AUTO_FREE char *full_path = xasprintf("%s/%s", sysfs->root, path);
    return file_read_value(full_path);
}

string_list sysfs_list(const struct sysfs *sysfs, const char *path_format, ...)
{
    va_list arguments;

    va_start(arguments, path_format);
    AUTO_FREE char *path = xvasprintf(path_format, arguments);
    va_end(arguments);

    AUTO_FREE char *full_path = xasprintf("%s/%s", sysfs->root ?: "", path);
    string_list names =
        sysfs->file ? machine_file_list(sysfs->file, path) : file_list_directory(full_path);
    string_list_sort(&names);
    return names;
}

bool sysfs_write(const struct sysfs *sysfs, const char *text, const char *path_format, ...)
{
    va_list arguments;

    assert(sysfs->live);
    va_start(arguments, path_format);
    AUTO_FREE char *path = xvasprintf(path_format, arguments);
    va_end(arguments);

    AUTO_FREE char *full_path = xasprintf("%s/%s", sysfs->root, path);
    AUTO_FREE char *line = xasprintf("%s\n", text);
    const int fd = open(full_path, O_WRONLY | O_CLOEXEC);
    if (fd < 0)
        return false;

    const bool written = write(fd, line, strlen(line)) >= 0;
    const int error = errno;
    close(fd);
    errno = error;
    return written;
}
