#include "src/capture/child.h"

#include "pmu/base/text.h"
#include "src/os/privilege.h"

#include <errno.h>
#include <poll.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { GRACE_MS = 2000 };

static int status_for(int exec_error)
{
    return exec_error == ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_RUN;
}

static void report_exec_error(const char *name, int error, struct problems *problems)
{
    fail(problems, NULL, "cannot run \"%s\": %s", name,
         error == ENOENT && !strchr(name, '/') ? "no such command in PATH" : strerror(error));
}

static int exec_error_of(const char *path)
{
    struct stat status;

    if (stat(path, &status) != 0)
        return errno;
    return S_ISREG(status.st_mode) && access(path, X_OK) == 0 ? 0 : EACCES;
}

/* NULL, with `error` set, if there is nothing of that name that can be run. */
static char *find_command(const char *name, int *error)
{
    AUTO_FREE char *directories = xstrdup(text_or(getenv("PATH"), "/bin:/usr/bin"));

    *error = strchr(name, '/') ? exec_error_of(name) : ENOENT;
    if (strchr(name, '/'))
        return *error ? NULL : xstrdup(name);
    for (char *rest = directories, *directory; *name && (directory = strsep(&rest, ":"));) {
        AUTO_FREE char *path = xasprintf("%s/%s", *directory ? directory : ".", name);

        if (!exec_error_of(path))
            return xstrdup(path);
        if (access(path, F_OK) == 0)
            *error = EACCES;
    }
    return NULL;
}

char *child_find(const char *name)
{
    int unused;

    return find_command(name, &unused);
}

int child_check(const char *name, struct problems *problems)
{
    int error;
    AUTO_FREE char *path = find_command(name, &error);

    if (path)
        return 0;
    report_exec_error(name, error, problems);
    return status_for(error);
}

static bool send_number(int socket, int number)
{
    return send(socket, &number, sizeof number, MSG_NOSIGNAL) == sizeof number;
}

static bool receive_number(int socket, int *number)
{
    return TEMP_FAILURE_RETRY(recv(socket, number, sizeof *number, 0)) == sizeof *number;
}

/* Says that it is ready, waits for the word, and sends back the errno of a failed exec. */
_Noreturn static void become_command(int socket, char *const argv[], const struct signals *signals)
{
    int word;

    if (!privileges_drop() || !send_number(socket, 0) || !receive_number(socket, &word))
        _exit(STATUS_OWN_FAILURE);
    signals_restore(signals);
    execvp(argv[0], argv);

    const int error = errno;
    send_number(socket, error);
    _exit(status_for(error));
}

bool child_fork(struct child *child, char *const argv[], const struct signals *signals,
                bool keep_stdout_clear, struct problems *problems)
{
    int sockets[2];
    int ready;

    *child = (struct child){.name = argv[0], .socket = -1};
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, sockets) != 0)
        return fail(problems, NULL, "cannot start the command: %s", strerror(errno));

    child->pid = fork();
    if (child->pid == 0) {
        close(sockets[0]);
        if (keep_stdout_clear)
            dup2(STDERR_FILENO, STDOUT_FILENO);
        become_command(sockets[1], argv, signals);
    }

    const int error = errno;
    close(sockets[1]);
    if (child->pid < 0) {
        close(sockets[0]);
        return fail(problems, NULL, "cannot start the command: %s", strerror(error));
    }
    child->socket = sockets[0];
    if (!receive_number(child->socket, &ready))
        return fail(problems, NULL, "cannot start the command without auxcap's capabilities");
    return true;
}

void child_note_end(struct child *child, int wait_status)
{
    child->ended = true;
    child->status = WIFSIGNALED(wait_status) ? STATUS_SIGNAL_BASE + WTERMSIG(wait_status)
                                             : WEXITSTATUS(wait_status);
}

static void reap(struct child *child, int flags)
{
    int status;

    if (!child->ended && TEMP_FAILURE_RETRY(waitpid(child->pid, &status, flags)) == child->pid &&
        !WIFSTOPPED(status))
        child_note_end(child, status);
}

void child_release(const struct child *child)
{
    send_number(child->socket, 0);
}

bool child_has_started(struct child *child, struct problems *problems)
{
    int error;

    if (receive_number(child->socket, &error)) {
        report_exec_error(child->name, error, problems);
        child_cancel(child);
        return false;
    }
    close(child->socket);
    child->socket = -1;
    return true;
}

bool child_run_to_exec(struct child *child, struct problems *problems)
{
    int status;

    if (syscall(SYS_ptrace, PTRACE_SEIZE, child->pid, 0L, (long)PTRACE_O_TRACEEXEC) != 0) {
        fail(problems, NULL,
             "cannot hold the command at its start to set a breakpoint (%s). That needs "
             "kernel.yama.ptrace_scope at 1 or less; or attach with --pid",
             strerror(errno));
        child_cancel(child);
        return false;
    }
    child_release(child);
    while (TEMP_FAILURE_RETRY(waitpid(child->pid, &status, 0)) == child->pid &&
           WIFSTOPPED(status)) {
        if (status >> 16 == PTRACE_EVENT_EXEC)
            return child_has_started(child, problems);
        syscall(SYS_ptrace, PTRACE_CONT, child->pid, 0L,
                status >> 16 ? 0L : (long)WSTOPSIG(status));
    }
    child_note_end(child, status);
    return child_has_started(child, problems) &&
           fail(problems, NULL, "the command was killed before it could start");
}

void child_continue(const struct child *child)
{
    syscall(SYS_ptrace, PTRACE_DETACH, child->pid, 0L, 0L);
}

void child_abandon(struct child *child)
{
    kill(child->pid, SIGKILL);
    reap(child, 0);
    child->status = STATUS_OWN_FAILURE;
}

void child_cancel(struct child *child)
{
    if (child->socket < 0)
        return;
    close(child->socket);
    child->socket = -1;
    reap(child, 0);
}

bool child_has_ended(struct child *child)
{
    reap(child, WNOHANG);
    return child->ended;
}

/* Returns when the child has ended, a new stop signal has come, or nothing happened for so long. */
static void wait_for_end(struct child *child, struct signals *signals, int timeout_ms)
{
    struct pollfd watched = {.fd = signals->fd, .events = POLLIN};

    signals->stop = 0;
    while (!child_has_ended(child) && !signals->stop && poll(&watched, 1, timeout_ms) != 0)
        signals_collect(signals);
}

void child_finish(struct child *child, struct signals *signals, struct problems *problems)
{
    if (!signals->stop)
        wait_for_end(child, signals, -1);

    const int stop = signals->stop;
    if (!child_has_ended(child) && !signals->from_terminal)
        kill(child->pid, stop);
    wait_for_end(child, signals, GRACE_MS);

    /* A background job ignores SIGINT, for one. */
    if (!child->ended && stop != SIGTERM) {
        kill(child->pid, SIGTERM);
        wait_for_end(child, signals, GRACE_MS);
    }
    if (!child->ended) {
        problem_warning(problems, NOWHERE, NULL,
                        "%s (process %d) has not stopped, and runs on untraced", child->name,
                        (int)child->pid);
        child->status = STATUS_SIGNAL_BASE + stop;
    }
}
