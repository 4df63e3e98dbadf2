/* Words the known gaps, and stores them in the file. */
#include "src/capture/soft/gaps.h"

#include "pmu/base/text.h"
#include "src/capture/soft/ptrace/tracee.h"

const char *gaps_obstacle_text(enum obstacle obstacle)
{
    static const char *const reasons[OBSTACLE_COUNT] = {
        [OBSTACLE_NONE] = "it wrote to auxcap's memory",
        [OBSTACLE_GS] = "it uses the GS segment",
        [OBSTACLE_32_BIT] = "it runs 32-bit code",
        [OBSTACLE_TRANSACTION] = "it uses transactional memory",
        [OBSTACLE_UNKNOWN_INSTRUCTION] = "it has an instruction that auxcap does not know",
        [OBSTACLE_RSEQ] = "it runs code with restartable sequences",
        [OBSTACLE_UNREADABLE_CODE] = "it runs code that cannot be read",
        [OBSTACLE_WRITES_CODE] = "it opens its own code for writing",
        [OBSTACLE_ADDRESSES] = "it needs the addresses that auxcap's code cache occupies",
        [OBSTACLE_SHADOW_STACK] = "it turns on a shadow stack",
        [OBSTACLE_DEBUGGER] = "another program is about to trace it",
        [OBSTACLE_SINGLE_STEP] = "it single-steps itself",
        [OBSTACLE_SYSCALL_FILTER] = "it installs a system-call filter",
        [OBSTACLE_NO_TSC] = "it forbids reading the time-stamp counter",
        [OBSTACLE_THREADS] = "it has more threads than auxcap can follow",
        [OBSTACLE_PRIVILEGES] = "it runs a program that would lose its privileges under a tracer",
        [OBSTACLE_NO_ACCESS] = "auxcap may not use ptrace on it",
        [OBSTACLE_NO_MEMORY] = "auxcap cannot share memory with it",
    };

    return reasons[obstacle < OBSTACLE_COUNT ? obstacle : OBSTACLE_NONE];
}

static void add_gap(struct tracer *tracer, pid_t tid, struct known_gap gap)
{
    gap.count = 1;
    gap.cpu = NO_CPU;
    gap.tid = tid;
    gap.from = soft_output_time(&tracer->output);
    data_file_add_gap(tracer->session->file, &gap);
}

void gaps_add_obstacle(struct tracer *tracer, pid_t tid, const char *part, enum obstacle obstacle)
{
    AUTO_FREE char *name = tracee_name(tid);
    AUTO_FREE char *text =
        xasprintf("%s %s ran untraced, because %s", part, name, gaps_obstacle_text(obstacle));

    add_gap(tracer, tid,
            (struct known_gap){.kind = "thread_not_followed",
                               .text = text,
                               .remedy = "Only trace hardware can follow such a process"});
}

void gaps_add_changing_code(struct tracer *tracer, pid_t pid)
{
    AUTO_FREE char *name = tracee_name(pid);
    AUTO_FREE char *text =
        xasprintf("the trace leaves out code of %s that can change, such as a JIT's", name);

    add_gap(tracer, pid,
            (struct known_gap){.kind = "jit_code",
                               .text = text,
                               .remedy = "Turn the JIT off, as with node --jitless or java -Xint, "
                                         "or trace only chosen files with --binary"});
}
