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
    /* These two would kill auxcap where the failing write alone lets it finish the file. */
    sigaddset(&set, SIGPIPE);
    sigaddset(&set, SIGXFSZ);
    if (!is_ignored(SIGHUP)) /* as nohup leaves it */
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
    /* One that was meant for the recording must not kill the look at it. */
    signal(SIGUSR2, SIG_IGN);
    signals_restore(signals);
}
