#include "src/os/output_file.h"

#include "pmu/base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

enum { PRIVATE_MODE = 0600 };

/* Through a symbolic link it is the target that moves, so that the link keeps its meaning. */
static bool move_aside(struct output_file *output, const char *path, struct problems *problems)
{
    AUTO_FREE char *target = realpath(path, NULL);
    AUTO_FREE char *backup = xasprintf("%s.old", text_or(target, path));

    if (!target || rename(target, backup) != 0)
        return fail(problems, path, "cannot rename it to %s: %s. Name another file with -o", backup,
                    strerror(errno));
    output->path = xstrdup(target);
    output->backup = xstrdup(backup);
    return true;
}

static bool create_new(struct output_file *output, const char *path, struct problems *problems)
{
    output->fd = open(output->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, PRIVATE_MODE);
    if (output->fd >= 0) {
        fchmod(output->fd, PRIVATE_MODE); /* whatever the umask */
        return true;
    }
    fail(problems, path, "cannot create it: %s. Name another file with -o", strerror(errno));
    output_undo(output);
    return false;
}

static bool open_device(struct output_file *output, const char *path, struct problems *problems)
{
    output->fd = open(path, O_WRONLY | O_CLOEXEC | O_NOCTTY);
    if (output->fd < 0 || lseek(output->fd, 0, SEEK_CUR) < 0)
        return fail(problems, path, "cannot record into it: %s. Name a file with -o",
                    strerror(errno));
    return true;
}

static bool open_standard_output(struct output_file *output, struct problems *problems)
{
    if (isatty(STDOUT_FILENO))
        return fail(problems, NULL,
                    "a recording is not for a terminal. Redirect it, or name a file with -o");
    output->fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
    return output->fd >= 0 ||
           fail(problems, NULL, "cannot use standard output: %s", strerror(errno));
}

static bool stop_is_pending(void)
{
    sigset_t pending;

    return sigpending(&pending) == 0 &&
           (sigismember(&pending, SIGINT) || sigismember(&pending, SIGTERM) ||
            sigismember(&pending, SIGHUP));
}

static bool open_fifo(struct output_file *output, const char *path, struct problems *problems)
{
    enum { RETRY_US = 10000 };

    while ((output->fd = open(path, O_WRONLY | O_CLOEXEC | O_NONBLOCK)) < 0 && errno == ENXIO) {
        if (stop_is_pending())
            return fail(problems, path, "nothing reads from this FIFO. Start its reader");
        usleep(RETRY_US);
    }
    return output->fd >= 0 ||
           fail(problems, path, "cannot open it: %s. Name another file with -o", strerror(errno));
}

bool output_create(struct output_file *output, const char *path, bool may_be_pipe,
                   struct problems *problems)
{
    struct stat status;
    const bool exists = stat(path, &status) == 0;

    *output = (struct output_file){
        .fd = -1, .is_pipe = same_text(path, "-") || (exists && S_ISFIFO(status.st_mode))};
    if (output->is_pipe && !may_be_pipe)
        return fail(problems, path, "this cannot go into a pipe. Name a file with -o");
    if (output->is_pipe)
        return same_text(path, "-") ? open_standard_output(output, problems)
                                    : open_fifo(output, path, problems);
    if (exists && !S_ISREG(status.st_mode))
        return open_device(output, path, problems);
    if (!exists)
        output->path = xstrdup(path);
    else if (!move_aside(output, path, problems))
        return false;
    return create_new(output, path, problems);
}

bool output_create_directory(struct output_file *output, const char *path,
                             struct problems *problems)
{
    struct stat status;
    const bool exists = stat(path, &status) == 0;

    *output = (struct output_file){.fd = -1};
    if (exists && !S_ISREG(status.st_mode))
        return fail(problems, path,
                    "it exists, and only a file is renamed to make room. Remove it, or name "
                    "another with -o");
    if (exists && !move_aside(output, path, problems))
        return false;
    output->directory = exists ? output->path : xstrdup(path);
    output->path = xasprintf("%s/data", output->directory);
    if (mkdir(output->directory, S_IRWXU) == 0)
        chmod(output->directory, S_IRWXU);
    return create_new(output, path, problems);
}

void output_undo(const struct output_file *output)
{
    const char *place = text_or(output->directory, output->path);

    if (output->fd >= 0 && output->path)
        unlink(output->path);
    if (output->directory)
        rmdir(output->directory);
    if (output->backup)
        rename(output->backup, place);
}

int output_close(struct output_file *output)
{
    const int error = output->fd >= 0 && close(output->fd) != 0 ? errno : 0;

    free(output->path);
    free(output->directory);
    free(output->backup);
    *output = (struct output_file){.fd = -1};
    return error;
}
