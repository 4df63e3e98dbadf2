#include "src/capture/soft/ptrace/tracee.h"

#include "pmu/base/file.h"
#include "pmu/base/number.h"
#include "pmu/base/text.h"

#include <errno.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <sys/xattr.h>
#include <unistd.h>

long tracee_request(enum __ptrace_request request, pid_t tid, uint64_t address, uint64_t data)
{
    return syscall(SYS_ptrace, request, tid, address, data);
}

bool tracee_get_registers(pid_t tid, registers *values)
{
    return ptrace(PTRACE_GETREGS, tid, NULL, values) == 0;
}

void tracee_set_registers(pid_t tid, const registers *values)
{
    ptrace(PTRACE_SETREGS, tid, NULL, values);
}

unsigned long long *register_at(registers *values, unsigned number)
{
    unsigned long long *const all[] = {
        &values->rax, &values->rcx, &values->rdx, &values->rbx, &values->rsp, &values->rbp,
        &values->rsi, &values->rdi, &values->r8,  &values->r9,  &values->r10, &values->r11,
        &values->r12, &values->r13, &values->r14, &values->r15,
    };

    return all[number];
}

static char *read_proc(pid_t tid, const char *name)
{
    AUTO_FREE char *path = xasprintf("/proc/%d/%s", (int)tid, name);

    return read_value(path);
}

static bool is_in_set(const char *status, const char *label, int signal_number)
{
    const char *digits = status ? strstr(status, label) : NULL;
    uint64_t set;

    if (!digits)
        return false;
    digits += strlen(label);
    return scan_digits(&digits, 16, &set) && set & bit((unsigned)signal_number - 1);
}

enum disposition tracee_disposition(pid_t tid, int signal_number)
{
    const uint64_t harmless = bit(SIGCHLD) | bit(SIGCONT) | bit(SIGURG) | bit(SIGWINCH) |
                              bit(SIGSTOP) | bit(SIGTSTP) | bit(SIGTTIN) | bit(SIGTTOU);
    AUTO_FREE char *status = read_proc(tid, "status");

    if (is_in_set(status, "\nSigCgt:\t", signal_number))
        return SIGNAL_IS_CAUGHT;
    if (is_in_set(status, "\nSigIgn:\t", signal_number) ||
        (signal_number < 64 && harmless & bit((unsigned)signal_number)))
        return SIGNAL_IS_HARMLESS;
    return SIGNAL_IS_FATAL;
}

char *tracee_name(pid_t tid)
{
    char *name = read_proc(tid, "comm");

    return name ? name : xstrdup("");
}

bool grants_privileges(const char *path)
{
    struct stat status;

    if (geteuid() == 0 || stat(path, &status) != 0)
        return false;
    return status.st_mode & (S_ISUID | S_ISGID) ||
           getxattr(path, "security.capability", NULL, 0) > 0;
}

static void set_mask(pid_t tid, uint64_t mask)
{
    tracee_request(PTRACE_SETSIGMASK, tid, sizeof mask, (uintptr_t)&mask);
}

bool injection_begin(struct injection *injection, pid_t tid, uint64_t instruction)
{
    *injection = (struct injection){.tid = tid, .instruction = instruction};
    if (!instruction || !tracee_get_registers(tid, &injection->saved) ||
        tracee_request(PTRACE_GETSIGMASK, tid, sizeof injection->saved_mask,
                       (uintptr_t)&injection->saved_mask) != 0)
        return false;
    set_mask(tid, UINT64_MAX);
    return true;
}

void injection_end(const struct injection *injection)
{
    tracee_set_registers(injection->tid, &injection->saved);
    set_mask(injection->tid, injection->saved_mask);
    if (injection->owes_stop)
        kill(injection->tid, SIGSTOP);
}

/* False if the task has died, which is left for the main loop to find. */
static bool run_to_syscall_stop(struct injection *injection)
{
    for (;;) {
        siginfo_t info;
        int status;

        if (tracee_request(PTRACE_SYSCALL, injection->tid, 0, 0) != 0 ||
            waitid(P_PID, (id_t)injection->tid, &info, WEXITED | WSTOPPED | WNOWAIT | __WALL) !=
                0 ||
            info.si_code != CLD_TRAPPED || waitpid(injection->tid, &status, __WALL) < 0 ||
            !WIFSTOPPED(status))
            return false;
        if (WSTOPSIG(status) == (SIGTRAP | 0x80))
            return true;
        injection->owes_stop |= WSTOPSIG(status) == SIGSTOP;
        if (WSTOPSIG(status) != SIGSTOP && status >> 16 != PTRACE_EVENT_STOP)
            return false;
    }
}

long inject(struct injection *injection, long number, const uint64_t arguments[6])
{
    registers values = injection->saved;

    values.rip = injection->instruction;
    values.rax = (uint64_t)number;
    values.orig_rax = UINT64_MAX;
    values.rdi = arguments[0];
    values.rsi = arguments[1];
    values.rdx = arguments[2];
    values.r10 = arguments[3];
    values.r8 = arguments[4];
    values.r9 = arguments[5];
    tracee_set_registers(injection->tid, &values);
    for (int stop = 0; stop < 2; stop++) { /* entry, then exit */
        if (!run_to_syscall_stop(injection))
            return -ESRCH;
    }
    return tracee_get_registers(injection->tid, &values) ? (long)values.rax : -ESRCH;
}
