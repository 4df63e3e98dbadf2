/* Follows a renamed file through /proc, and copies a removed file from its open descriptor. */
#include "src/capture/output/rescue.h"

#include "pmu/base/file.h"
#include "pmu/base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

static bool is_at(int fd, const char *path)
{
    struct stat opened, named;

    return fstat(fd, &opened) == 0 && stat(path, &named) == 0 && opened.st_dev == named.st_dev &&
           opened.st_ino == named.st_ino;
}

/* Never replaces a file: if `*path` is taken, it becomes a new name beside that file. */
static int create_copy(char **path)
{
    const int fd = open(*path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);

    if (fd >= 0 || errno != EEXIST)
        return fd;
    text_append(path, ".saved-XXXXXX");
    return mkostemp(*path, O_CLOEXEC);
}

/* Returns 0 or an errno. */
static int save_copy(int fd, char **path)
{
    const int copy = create_copy(path);

    if (copy < 0)
        return errno;

    int error = lseek(fd, 0, SEEK_SET) < 0 ? errno : file_copy(fd, copy, FILE_TO_THE_END);
    if (close(copy) != 0 && !error)
        error = errno;
    if (error)
        unlink(*path);
    return error;
}

char *rescue_output(int fd, const char *path, struct problems *problems)
{
    if (is_at(fd, path))
        return xstrdup(path);

    AUTO_FREE char *link = xasprintf("/proc/self/fd/%d", fd);
    char *found = realpath(link, NULL);
    if (found && is_at(fd, found)) {
        problem_warning(problems, NO_LOCATION, NULL,
                        "%s was renamed during the recording. The recording is now in %s", path,
                        found);
        return found;
    }
    free(found);

    char *copy = xstrdup(path);
    const int error = save_copy(fd, &copy);
    if (!error) {
        problem_warning(
            problems, NO_LOCATION, NULL,
            "%s was removed or replaced during the recording. The recording is now saved in %s",
            path, copy);
        return copy;
    }
    problem_fail(problems, path,
                 "the file was removed during the recording, and cannot be saved again: %s. Record "
                 "into a directory that will not be removed",
                 strerror(error));
    free(copy);
    return NULL;
}
