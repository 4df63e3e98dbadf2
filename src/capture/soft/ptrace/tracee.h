/* ptrace, and what /proc says about a task. A call on a task that has just died does nothing. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/ptrace.h>
#include <sys/types.h>
#include <sys/user.h>

typedef struct user_regs_struct registers;

enum { SYSCALL_SIZE = 2 };

/* For the requests whose arguments are numbers. */
long tracee_request(enum __ptrace_request request, pid_t tid, uint64_t address, uint64_t data);

bool tracee_get_registers(pid_t tid, registers *values);
void tracee_set_registers(pid_t tid, const registers *values);

/* By the number that the instruction set gives it. */
unsigned long long *register_at(registers *values, unsigned number);

enum disposition {
    SIGNAL_IS_CAUGHT,
    SIGNAL_IS_HARMLESS, /* it is ignored, or only stops or continues the task */
    SIGNAL_IS_FATAL,
};

enum disposition tracee_disposition(pid_t tid, int signal_number);

/* The caller frees it. */
char *tracee_name(pid_t tid);

/* Whether exec would give privileges that it withholds from a traced process. */
bool grants_privileges(const char *path);

/* Makes a stopped task run system calls for auxcap, with its signals held off. */
struct injection {
    pid_t tid;
    uint64_t instruction; /* the address of a "syscall" */
    registers saved;
    uint64_t saved_mask;
    bool owes_stop; /* SIGSTOP cannot be held off, so it is sent again */
};

bool injection_begin(struct injection *injection, pid_t tid, uint64_t instruction);
void injection_end(const struct injection *injection);

/* The call's result, or a negative errno. */
long inject(struct injection *injection, long number, const uint64_t arguments[6]);
