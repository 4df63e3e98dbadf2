/* Writes under a temporary name, and renames the file at the end. */
#include "src/os/staged_file.h"

#include "pmu/base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

static const char *_Atomic unfinished_path;

static void remove_and_die(int number)
{
    const char *path = unfinished_path;

    if (path)
        unlink(path);
    raise(number);
}

static void remove_on_fatal_signals(const char *path)
{
    static const int numbers[] = {SIGHUP, SIGINT, SIGQUIT, SIGPIPE, SIGTERM, SIGXCPU, SIGXFSZ};
    const struct sigaction action = {.sa_handler = remove_and_die, .sa_flags = (int)SA_RESETHAND};

    unfinished_path = path;
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        struct sigaction old;

        if (sigaction(numbers[i], NULL, &old) == 0 && old.sa_handler == SIG_DFL)
            sigaction(numbers[i], &action, NULL);
    }
}

static void release(struct staged_file *file)
{
    unfinished_path = NULL;
    free(file->path);
    free(file->temporary);
    *file = (struct staged_file){.fd = -1};
}

/* `earlier` describes the file that has the name now, or is NULL. */
static void create_temporary(struct staged_file *file, const struct stat *earlier)
{
    file->path = earlier ? realpath(file->name, NULL) : xstrdup(file->name);
    if (!file->path || (earlier && access(file->path, W_OK) != 0))
        return;

    const char *slash = strrchr(file->path, '/');
    file->temporary =
        xasprintf("%.*s.auxcap-XXXXXX", slash ? (int)(slash + 1 - file->path) : 0, file->path);
    file->fd = mkostemp(file->temporary, O_CLOEXEC);
    if (file->fd < 0)
        return;
    remove_on_fatal_signals(file->temporary);

    /* If the owner and the group cannot be kept, the earlier mode would admit other users. */
    if (earlier && fchown(file->fd, earlier->st_uid, earlier->st_gid) == 0)
        fchmod(file->fd, earlier->st_mode & (S_IRWXU | S_IRWXG | S_IRWXO));
}

bool staged_file_open(struct staged_file *file, const char *name, struct problems *problems)
{
    struct stat status;
    const bool exists = stat(name, &status) == 0;

    /* A symbolic link to nothing counts as an earlier file, so that realpath() refuses the link. */
    const bool is_new = !exists && lstat(name, &status) != 0 && errno == ENOENT && *name;

    *file = (struct staged_file){.fd = -1, .name = name};
    if (exists && !S_ISREG(status.st_mode))
        file->fd = open(name, O_WRONLY | O_CLOEXEC | O_NOCTTY);
    else
        create_temporary(file, is_new ? NULL : &status);
    if (file->fd >= 0)
        return true;
    problem_fail(problems, name, "cannot write it: %s. Name another file with -o", strerror(errno));
    release(file);
    return false;
}

bool staged_file_commit(struct staged_file *file, int write_error, struct problems *problems)
{
    int error = write_error;

    if (close(file->fd) != 0 && !error)
        error = errno;
    if (file->path && !error && rename(file->temporary, file->path) != 0)
        error = errno;
    if (file->path && error)
        unlink(file->temporary);
    if (error)
        problem_fail(problems, file->name, "cannot write it: %s%s", strerror(error),
                     file->path ? ". Nothing was changed" : "");
    release(file);
    return !error;
}

void staged_file_discard(struct staged_file *file)
{
    close(file->fd);
    if (file->path)
        unlink(file->temporary);
    release(file);
}
