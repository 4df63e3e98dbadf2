/* Blocks signals during a recording, and reads them from a signalfd. */
#include "src/os/signals.h"

#include <sys/signalfd.h>
#include <unistd.h>

static bool is_ignored(int signal_number)
{
    struct sigaction action;

    return sigaction(signal_number, NULL, &action) == 0 && action.sa_handler == SIG_IGN;
}

bool signals_begin(struct signals *signals)
{
    sigset_t set;

    *signals = (struct signals){0};
    sigemptyset(&set);
    sigaddset(&set, SIGINT);
    sigaddset(&set, SIGTERM);
    sigaddset(&set, SIGCHLD);
    sigaddset(&set, SIGUSR2);
    /* These two would kill auxcap. With them blocked, the write fails and the file is finished. */
    sigaddset(&set, SIGPIPE);
    sigaddset(&set, SIGXFSZ);
    if (!is_ignored(SIGHUP)) /* nohup ignores SIGHUP */
        sigaddset(&set, SIGHUP);

    /* An ignored SIGCHLD would discard the command's exit status. */
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &signals->original_sigchld);
    sigprocmask(SIG_BLOCK, &set, &signals->original_mask);
    signals->fd = signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);
    return signals->fd >= 0;
}

void signals_collect(struct signals *signals)
{
    struct signalfd_siginfo info;

    while (read(signals->fd, &info, sizeof info) == sizeof info) {
        signals->wants_snapshot |= info.ssi_signo == SIGUSR2;
        if (info.ssi_signo == SIGINT || info.ssi_signo == SIGTERM || info.ssi_signo == SIGHUP) {
            signals->stop = (int)info.ssi_signo;
            signals->from_terminal = info.ssi_signo == SIGINT && info.ssi_code == SI_KERNEL;
        }
    }
}

bool signals_want_stop(const struct signals *signals)
{
    sigset_t pending;

    sigpending(&pending);
    return sigismember(&pending, SIGINT) || sigismember(&pending, SIGTERM) ||
           sigismember(&pending, SIGHUP) || signals->stop;
}

void signals_restore(const struct signals *signals)
{
    sigaction(SIGCHLD, &signals->original_sigchld, NULL);
    sigprocmask(SIG_SETMASK, &signals->original_mask, NULL);
}

void signals_end(struct signals *signals)
{
    if (signals->fd >= 0) {
        signals_collect(signals);
        close(signals->fd);
    }
    /* A late SIGUSR2 that was meant for the recording must not kill auxcap during the summary. */
    signal(SIGUSR2, SIG_IGN);
    signals_restore(signals);
}
