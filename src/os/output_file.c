/* Opens the output: a new file or directory, a device, a FIFO or standard output. */
#include "src/os/output_file.h"

#include "pmu/base/file.h"
#include "pmu/base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

enum { PRIVATE_MODE = 0600 };

static const int stop_signals[] = {SIGINT, SIGTERM, SIGHUP};
static const struct output_file *volatile undone_on_signals;

/* For a symbolic link, the target is renamed, so that the link leads to the new file. */
static bool rename_to_backup(struct output_file *output, const char *path,
                             struct problems *problems)
{
    AUTO_FREE char *target = realpath(path, NULL);
    const int error = target ? backup_make(&output->backup, target) : errno;

    if (!target || error)
        return problem_fail(problems, path,
                            "cannot rename it to %s.old: %s. Name another file with -o",
                            target ?: path, strerror(error));
    output->path = xstrdup(target);
    return true;
}

static bool create_new(struct output_file *output, const char *path, struct problems *problems)
{
    output->fd = open(output->path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, PRIVATE_MODE);
    if (output->fd >= 0) {
        fchmod(output->fd, PRIVATE_MODE); /* whatever the umask */
        return true;
    }
    problem_fail(problems, path, "cannot create it: %s. Name another file with -o",
                 strerror(errno));
    output_file_undo(output);
    return false;
}

static bool open_device(struct output_file *output, const char *path, struct problems *problems)
{
    output->fd = open(path, O_WRONLY | O_CLOEXEC | O_NOCTTY);
    if (output->fd < 0 || lseek(output->fd, 0, SEEK_CUR) < 0)
        return problem_fail(problems, path, "cannot write to it: %s. Name a file with -o",
                            strerror(errno));
    return true;
}

static bool open_standard_output(struct output_file *output, struct problems *problems)
{
    if (isatty(STDOUT_FILENO))
        return problem_fail(problems, NULL,
                            "binary data cannot be written to a terminal. Redirect the output, or "
                            "name a file with -o");
    output->fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
    return output->fd >= 0 ||
           problem_fail(problems, NULL, "cannot use standard output: %s", strerror(errno));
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
            return problem_fail(problems, path, "nothing reads from this FIFO. Start its reader");
        usleep(RETRY_US);
    }
    return output->fd >= 0 ||
           problem_fail(problems, path, "cannot open it: %s. Name another file with -o",
                        strerror(errno));
}

bool output_file_create(struct output_file *output, const char *path, bool may_be_pipe,
                        struct problems *problems)
{
    struct stat status;
    const bool exists = stat(path, &status) == 0;

    *output = (struct output_file){
        .fd = -1, .is_pipe = streq(path, "-") || (exists && S_ISFIFO(status.st_mode))};
    if (output->is_pipe && !may_be_pipe)
        return problem_fail(problems, path,
                            "this output cannot be written to a pipe. Name a file with -o");
    if (output->is_pipe)
        return streq(path, "-") ? open_standard_output(output, problems)
                                : open_fifo(output, path, problems);
    if (exists && !S_ISREG(status.st_mode))
        return open_device(output, path, problems);
    if (!exists)
        output->path = xstrdup(path);
    else if (!rename_to_backup(output, path, problems))
        return false;
    return create_new(output, path, problems);
}

bool output_file_create_directory(struct output_file *output, const char *path,
                                  struct problems *problems)
{
    struct stat status;
    const bool exists = stat(path, &status) == 0;

    *output = (struct output_file){.fd = -1};
    if (exists && !S_ISREG(status.st_mode))
        return problem_fail(problems, path,
                            "it already exists, and auxcap replaces only regular files. Remove it, "
                            "or name another output with -o");
    if (exists && !rename_to_backup(output, path, problems))
        return false;
    output->directory = exists ? output->path : xstrdup(path);
    output->path = xasprintf("%s/data", output->directory);
    if (mkdir(output->directory, S_IRWXU) == 0)
        chmod(output->directory, S_IRWXU);
    return create_new(output, path, problems);
}

static sigset_t stop_signal_set(void)
{
    sigset_t set;

    sigemptyset(&set);
    for (size_t i = 0; i < COUNT_OF(stop_signals); i++)
        sigaddset(&set, stop_signals[i]);
    return set;
}

/* The list of parts must not change under the signal handler. */
static void add_part(struct output_file *output, const char *path)
{
    const sigset_t stops = stop_signal_set();
    sigset_t original;

    pthread_sigmask(SIG_BLOCK, &stops, &original);
    *array_push(&output->parts) = xstrdup(path);
    pthread_sigmask(SIG_SETMASK, &original, NULL);
}

int output_file_create_part(struct output_file *output, const char *name)
{
    AUTO_FREE char *path = xasprintf("%s/%s", output->directory, name);
    AUTO_FREE char *parent = xstrndup(path, (size_t)(strrchr(path, '/') - path));

    if (mkdir(parent, S_IRWXU) == 0)
        add_part(output, parent);
    add_part(output, path);
    return open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, PRIVATE_MODE);
}

bool output_file_would_replace(const char *path, int input)
{
    AUTO_FREE char *target = realpath(path, NULL);
    AUTO_FREE char *backup = xasprintf("%s.old", target ?: path);

    return target && (file_is_open_as(target, input) || file_is_open_as(backup, input));
}

/* This is async-signal-safe. */
static void remove_and_restore(const struct output_file *output)
{
    for (size_t i = output->parts.count; i-- > 0;) {
        if (unlink(output->parts.items[i]) != 0)
            rmdir(output->parts.items[i]);
    }
    if (output->fd >= 0 && output->path)
        unlink(output->path);
    if (output->directory)
        rmdir(output->directory);
    backup_restore(&output->backup);
}

void output_file_undo(struct output_file *output)
{
    undone_on_signals = NULL;
    remove_and_restore(output);
    backup_free(&output->backup);
}

static void undo_and_end(int number)
{
    if (undone_on_signals)
        remove_and_restore(undone_on_signals);
    undone_on_signals = NULL;
    raise(number); /* SA_RESETHAND has restored the default action */
}

void output_file_undo_on_signals(struct output_file *output)
{
    const struct sigaction action = {
        .sa_handler = undo_and_end, .sa_mask = stop_signal_set(), .sa_flags = (int)SA_RESETHAND};
    struct sigaction original;

    undone_on_signals = output;
    for (size_t i = 0; i < COUNT_OF(stop_signals); i++) {
        if (sigaction(stop_signals[i], NULL, &original) == 0 && original.sa_handler != SIG_IGN)
            sigaction(stop_signals[i], &action, NULL);
    }
    /* A limit on the file's size then makes a write fail, and does not end auxcap. */
    signal(SIGXFSZ, SIG_IGN);
}

void output_file_keep(struct output_file *output)
{
    undone_on_signals = NULL;
    backup_delete_displaced(&output->backup);
    backup_free(&output->backup);
}

int output_file_close(struct output_file *output)
{
    const int error = output->fd >= 0 && close(output->fd) != 0 ? errno : 0;

    output_file_keep(output);
    free(output->path);
    free(output->directory);
    string_list_free(&output->parts);
    *output = (struct output_file){.fd = -1};
    return error;
}

bool output_file_finish(struct output_file *output, const char *name, int error,
                        struct problems *problems)
{
    /* Closing a duplicate reports a late write error while the output can still be undone. */
    const int duplicate = error ? -1 : dup(output->fd);

    if (duplicate >= 0 && close(duplicate) != 0)
        error = errno;
    if (error)
        output_file_undo(output);
    output_file_close(output);
    return !error ||
           problem_fail(problems, name, "cannot write it: %s. %s", strerror(error),
                        error == EPIPE ? "Check why the program that reads the pipe exited"
                                       : "Free some space, or name another file");
}
