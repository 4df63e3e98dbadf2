/* Forks the command, holds it until recording is ready, and collects its exit status. */
#include "src/capture/child.h"

#include "pmu/base/file.h"
#include "pmu/base/text.h"
#include "src/os/find_command.h"
#include "src/os/privilege.h"
#include "src/os/procfs.h"

#include <errno.h>
#include <poll.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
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
    problem_fail(problems, NULL, "cannot run \"%s\": %s", name,
                 error == ENOENT && !strchr(name, '/') ? "no such command in PATH"
                                                       : strerror(error));
}

int child_check(const char *name, struct problems *problems)
{
    AUTO_FREE char *path = find_command(name);
    const int error = errno;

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

/*
 * Reports that the child is ready, waits for child_release(), and sends the errno of a failed exec.
 */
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
        return problem_fail(problems, NULL, "cannot start the command: %s", strerror(errno));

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
        return problem_fail(problems, NULL, "cannot start the command: %s", strerror(error));
    }
    child->socket = sockets[0];
    if (!receive_number(child->socket, &ready))
        return problem_fail(problems, NULL,
                            "cannot start the command without auxcap's capabilities");
    return true;
}

void child_note_end(struct child *child, int wait_status)
{
    child->ended = true;
    child->signal = WIFSIGNALED(wait_status) ? WTERMSIG(wait_status) : 0;
    child->status = WIFSIGNALED(wait_status) ? STATUS_SIGNAL_BASE + WTERMSIG(wait_status)
                                             : WEXITSTATUS(wait_status);
}

static void reap(struct child *child, int flags)
{
    siginfo_t info = {0};
    int status;

    if (child->ended)
        return;
    /* Only the zombie shows whether the first thread was the one that crashed. */
    TEMP_FAILURE_RETRY(waitid(P_PID, (id_t)child->pid, &info, WEXITED | WNOWAIT | flags));
    if (!info.si_pid)
        return;
    if (info.si_code != CLD_EXITED)
        child->leader_crashed = procfs_exit(child->pid).leader_crashed;
    if (waitpid(child->pid, &status, 0) == child->pid && !WIFSTOPPED(status))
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
        problem_fail(problems, NULL,
                     "cannot hold the command at its start to set a breakpoint (%s). Set "
                     "kernel.yama.ptrace_scope to 1 or less, or attach with --pid",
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
           problem_fail(problems, NULL, "the command was killed before it could start");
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

/* Returns when the child has ended, a new stop signal has arrived, or the timeout has passed. */
static void wait_for_end(struct child *child, struct signals *signals, int timeout_ms)
{
    struct pollfd polled = {.fd = signals->fd, .events = POLLIN};

    signals->stop = 0;
    while (!child_has_ended(child) && !signals->stop && poll(&polled, 1, timeout_ms) != 0)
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

    /* The command may ignore the signal, as a background job ignores SIGINT. */
    if (!child->ended && stop != SIGTERM) {
        kill(child->pid, SIGTERM);
        wait_for_end(child, signals, GRACE_MS);
    }
    if (!child->ended) {
        problem_warning(problems, NO_LOCATION, NULL,
                        "%s (process %d) has not stopped, and keeps running untraced", child->name,
                        (int)child->pid);
        child->status = STATUS_SIGNAL_BASE + stop;
    }
}
