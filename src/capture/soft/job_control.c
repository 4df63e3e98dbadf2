/* A stop signal stays pending in auxcap until the command has stopped. SIGCONT discards it. */
#include "src/capture/soft/job_control.h"

#include <stddef.h>
#include <sys/wait.h>

static sigset_t stop_signals(void)
{
    sigset_t set;

    sigemptyset(&set);
    sigaddset(&set, SIGTSTP);
    sigaddset(&set, SIGTTIN);
    sigaddset(&set, SIGTTOU);
    return set;
}

void job_control_begin(struct job_control *job_control)
{
    sigset_t before;

    /* The kernel delivers a fault of auxcap's own even if its signal is blocked. */
    sigfillset(&job_control->held);
    sigprocmask(SIG_BLOCK, &job_control->held, &before);
    for (int number = 1; number < NSIG; number++) {
        if (sigismember(&before, number) == 1)
            sigdelset(&job_control->held, number);
    }
}

void job_control_end(const struct job_control *job_control)
{
    while (sigtimedwait(&job_control->held, NULL, &(struct timespec){0}) > 0)
        ;
    sigprocmask(SIG_UNBLOCK, &job_control->held, NULL);
}

bool job_control_wants_stop(pid_t command)
{
    const sigset_t stops = stop_signals();
    siginfo_t info = {0};
    sigset_t pending;

    sigemptyset(&pending);
    sigpending(&pending);
    sigandset(&pending, &pending, &stops);
    return !sigisemptyset(&pending) &&
           waitid(P_PID, (id_t)command, &info, WSTOPPED | WNOHANG | WNOWAIT) == 0 && info.si_pid;
}

void job_control_stop(void)
{
    const sigset_t stops = stop_signals();

    sigprocmask(SIG_UNBLOCK, &stops, NULL);
    sigprocmask(SIG_BLOCK, &stops, NULL);
}
