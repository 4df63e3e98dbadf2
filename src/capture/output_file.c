#include "src/capture/output_file.h"

#include "pmu/base/text.h"

#include <errno.h>
#include <fcntl.h>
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
    if (output->backup)
        rename(output->backup, output->path);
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

bool output_create(struct output_file *output, const char *path, struct problems *problems)
{
    struct stat status;
    const bool exists = stat(path, &status) == 0;

    *output = (struct output_file){.fd = -1};
    if (same_text(path, "-") || (exists && S_ISFIFO(status.st_mode)))
        return fail(problems, path, "auxcap cannot record into a pipe. Name a file with -o");
    if (exists && !S_ISREG(status.st_mode))
        return open_device(output, path, problems);
    if (!exists)
        output->path = xstrdup(path);
    else if (!move_aside(output, path, problems))
        return false;
    return create_new(output, path, problems);
}

void output_undo(const struct output_file *output)
{
    if (output->backup)
        rename(output->backup, output->path);
    else if (output->path)
        unlink(output->path);
}

int output_close(struct output_file *output)
{
    const int error = output->fd >= 0 && close(output->fd) != 0 ? errno : 0;

    free(output->path);
    free(output->backup);
    *output = (struct output_file){.fd = -1};
    return error;
}
