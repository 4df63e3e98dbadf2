/*
 * Usage: stepper FILE COMMAND...
 * Single-steps a one-threaded command, and writes the address of each instruction that it completes
 * to FILE. It shares nothing with soft_pt, whose oracle and whose yardstick for speed it is.
 */
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

static unsigned long long ip_of(pid_t pid)
{
    struct user_regs_struct registers = {0};

    ptrace(PTRACE_GETREGS, pid, NULL, &registers);
    return registers.rip;
}

/* Each iteration of "rep" is a step, but they are one instruction. */
static bool is_repeated(pid_t pid, unsigned long long ip)
{
    unsigned long word = 0;

    syscall(SYS_ptrace, PTRACE_PEEKTEXT, pid, ip, &word);
    return (word & 0xfe) == 0xf2 || (word & 0xfeff) == 0xf266;
}

int main(int argc, char **argv)
{
    FILE *log = argc > 2 ? fopen(argv[1], "we") : NULL;
    const pid_t pid = log ? fork() : -1;
    int status = 0;

    if (pid == 0) {
        ptrace(PTRACE_TRACEME, 0, NULL, NULL);
        execvp(argv[2], argv + 2);
        _exit(127);
    }
    if (pid < 0 || waitpid(pid, &status, 0) < 0)
        return 125;
    for (int pending = 0; WIFSTOPPED(status);) {
        const unsigned long long ip = ip_of(pid);
        const bool delivers = pending;

        syscall(SYS_ptrace, PTRACE_SINGLESTEP, pid, 0L, (long)pending);
        waitpid(pid, &status, 0);
        pending = WIFSTOPPED(status) && WSTOPSIG(status) != SIGTRAP ? WSTOPSIG(status) : 0;

        /* A step that delivers a signal, or is stopped by one, completes nothing. */
        if (!delivers && !pending &&
            !(WIFSTOPPED(status) && ip_of(pid) == ip && is_repeated(pid, ip)))
            fprintf(log, "%llx\n", ip);
    }
    fclose(log);
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}
