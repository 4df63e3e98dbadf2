/*
 * The interface between auxcap and the runtime that it loads into a traced process. The program can
 * write to all the memory that is described here, so auxcap trusts none of it.
 */
#pragma once

#include "src/capture/soft/runtime/offsets.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    THREAD_LIMIT = 4096,
    STACK_SIZE = 64 << 10, /* the runtime's own stack for a thread, with its data in the top page */
    FIRST_CACHE_SIZE = 128 << 10, /* for the code and for the state map, which double together */
    CACHE_SIZE_LIMIT = 64 << 20,
    SYSCALL_SIZE = 2,
};

/* The register numbers of the x86 instruction encoding. */
enum reg {
    REG_AX,
    REG_CX,
    REG_DX,
    REG_BX,
    REG_SP,
    REG_BP,
    REG_SI,
    REG_DI,
    REG_8,
    REG_9,
    REG_10,
    REG_11,
    REG_14 = 14,
    REG_COUNT = 16,
};

/* The state of a thread, as the program would have it untraced. */
struct context {
    uint64_t registers[REG_COUNT];
    uint64_t ip;
    uint64_t flags;
    uint64_t mask; /* the blocked signals */
};

static inline uint64_t syscall_argument(const struct context *context, unsigned index)
{
    static const uint8_t order[] = {REG_DI, REG_SI, REG_DX, REG_10, REG_8, REG_9};

    return context->registers[order[index]];
}

/*
 * The branch log. An entry starts with a 32-bit word: its kind, the number of conditional branches
 * that were not taken before it, and an index into the code cache's list of exits.
 */
enum log_kind {
    LOG_NOTHING,
    LOG_TAKEN,
    LOG_JUMP,
    LOG_FALL_THROUGH,
    LOG_CALL,

    /* The target follows. */
    LOG_INDIRECT_JUMP,
    LOG_INDIRECT_CALL,
    LOG_RETURN,

    /* The thread passes between traced and untraced code. The TSC follows. */
    LOG_ENTER,
    LOG_LEAVE,

    /* A struct log_event follows. */
    LOG_TIME,
    LOG_KERNEL,
    LOG_INTERRUPT,
    LOG_PROBE,

    LOG_NEXT_CHUNK,
};

struct log_event {
    uint64_t tsc;
    uint64_t ip;
    uint64_t stack;
    uint64_t value; /* the signal of LOG_INTERRUPT; a probe's return address or goroutine */
};

/*
 * The log is a ring of chunks, and a position is an offset in the thread's area. A chunk is full
 * when bits 8 to 15 of the position are 0, which translated code can test without using the flags.
 */
enum {
    NOT_TAKEN_LIMIT = 15,
    CHUNK_SIZE = 1 << 16,
    CHUNK_COUNT = 4,
    CHUNK_MARGIN = 1024,
    AREA_SIZE = CHUNK_COUNT * CHUNK_SIZE + 4096,
};

static inline uint32_t log_word(enum log_kind kind, unsigned not_taken, uint32_t exit)
{
    return kind | not_taken << 4 | exit << 8;
}

static inline uint32_t log_chunk_start(uint32_t chunk)
{
    return chunk % CHUNK_COUNT * CHUNK_SIZE + CHUNK_MARGIN;
}

/* How to recover the program's state from a thread that is interrupted in translated code. */
enum state_kind {
    STATE_COPY,       /* the code was copied as it is, so the ip moves with the offset */
    STATE_FIXED,      /* no register is spilled */
    STATE_SPILLING,   /* the first instruction spills `reg` */
    STATE_SPILLED,    /* `reg` is spilled */
    STATE_SPILLING_3, /* the first instructions spill RCX, RAX and, if it is `reg`, RDX */
    STATE_AT_TARGET,  /* RCX and RAX are spilled, and the ip is in the thread's context */
    STATE_EXIT,       /* like STATE_SPILLING for RCX, and then the code logs `unlogged` */
    STATE_CALLED,     /* like STATE_EXIT, but RCX is already spilled */

    /* These are like STATE_SPILLING for RCX, and always enter the runtime. */
    STATE_SYSCALL,
    STATE_INTERRUPTED, /* a software interrupt has just run */
    STATE_STALE,       /* the program has changed the block's code */
    STATE_PROBE,
    STATE_GO_PROBE,
};

enum {
    SPILL_SIZE = 9,    /* of the instruction that spills or restores a register */
    LOGGING_SIZE = 26, /* of the instructions that add a word to the log */
    TRAP_SIZE = 10,    /* of the instructions that enter the runtime */
};

/* An entry applies from its offset in the code to the next entry's offset. */
struct state_map_entry {
    uint64_t ip : 56;
    uint64_t kind : 4;
    uint64_t reg : 4;
    uint32_t offset : 31;
    uint32_t is_traced : 1;
    uint32_t unlogged; /* the log word for the branches that have run but are not in the log */
};

/* The map must have an entry at or before the offset. */
static inline const struct state_map_entry *state_map_find(const struct state_map_entry *entries,
                                                           uint32_t count, uint64_t offset)
{
    while (count > 1) {
        const uint32_t half = count / 2;

        entries += entries[half].offset <= offset ? half : 0;
        count -= half;
    }
    return entries;
}

/* What a thread can ask of auxcap. The comments give the arguments and the reply. */
enum request_kind {
    REQUEST_NONE,
    REQUEST_TRANSLATE,     /* whether the thread comes from traced code -> enum translate_reply */
    REQUEST_RETRANSLATE,   /* the same, for a stale block */
    REQUEST_DRAIN,         /* the log is full */
    REQUEST_SYSCALL_DONE,  /* the number of a system call that concerns auxcap */
    REQUEST_NEXT_MAPPING,  /* an address -> the start of the next mapping, and its end in [0] */
    REQUEST_PREPARE_FORK,  /* the child's memfd, or an error -> whether the child can be traced */
    REQUEST_FORKED,        /* the result of the fork */
    REQUEST_START,         /* the new task's ID, and its parent's slot */
    REQUEST_EXIT,          /* the thread ends */
    REQUEST_RELEASE,       /* the slot of a vfork child that has left the address space */
    REQUEST_EXEC,          /* the program's RLIMIT_AS -> whether auxcap follows the exec */
    REQUEST_EXEC_FAILED,   /* auxcap must detach again */
    REQUEST_FATAL_SIGNAL,  /* the signal */
    REQUEST_LEAVE,         /* an enum obstacle */
    REQUEST_LEAVE_ANOTHER, /* the ID of a task that the program is about to ptrace */
};

enum translate_reply {
    TRANSLATE_DONE,
    TRANSLATE_NO_CODE, /* executing the address causes a fault */
    TRANSLATE_NEEDS_ROOM,
};

/* Why a process cannot be traced any further. */
enum obstacle {
    OBSTACLE_NONE,
    OBSTACLE_GS,
    OBSTACLE_32_BIT,
    OBSTACLE_TRANSACTION,
    OBSTACLE_UNKNOWN_INSTRUCTION,
    OBSTACLE_RSEQ,
    OBSTACLE_UNREADABLE_CODE,
    OBSTACLE_WRITES_CODE,
    OBSTACLE_ADDRESSES,
    OBSTACLE_SHADOW_STACK,
    OBSTACLE_DEBUGGER,
    OBSTACLE_SINGLE_STEP,
    OBSTACLE_SYSCALL_FILTER,
    OBSTACLE_NO_TSC,
    OBSTACLE_THREADS,
    OBSTACLE_PRIVILEGES,
    OBSTACLE_NO_ACCESS,
    OBSTACLE_NO_MEMORY,
    OBSTACLE_COUNT,
};

enum whereabouts {
    THREAD_ELSEWHERE, /* in a system call, or gone */
    THREAD_IN_RUNTIME,
    THREAD_IN_CACHE,
};

#define AREA_MAGIC UINT64_C(0x3174705f74666f73)

/* Each thread reaches its own area through the GS base. The log follows this header. */
/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding) */
struct thread_area {
    struct context context; /* translated code spills registers here too */
    uint64_t gate_mask;     /* the signals to block on entering the runtime */
    uint64_t resume;        /* where the thread goes from the runtime */
    uint64_t self;
    uint64_t thread; /* the runtime's private data for the thread, and the top of its stack */
    uint32_t reason;
    uint32_t cursor; /* the end of the log */

    /* With these, a later recording can take over a thread that still waits in a system call. */
    uint64_t magic;
    uint64_t control;

    /* auxcap polls and writes the rest, so the rest has its own cache line. */
    _Alignas(64) uint32_t request; /* a futex; auxcap clears it when the reply is ready */
    uint32_t is_asleep;
    uint32_t whereabouts;
    uint32_t chunks_read;
    uint64_t arguments[2];
    uint64_t reply;
};

/* The state of the address space as a whole. */
/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding) */
struct control_page {
    uint32_t tracer;      /* a robust futex, which the kernel marks when auxcap dies */
    uint32_t is_ready;    /* a futex; auxcap knows the first threads, and they may start */
    uint32_t is_leaving;  /* every thread must go back to the program's own code */
    uint32_t state_count; /* of the state map */
    uint32_t cache_size;  /* how much the process has mapped of the code and of the state map */
    uint32_t cannot_grow;
    int32_t tracer_pid; /* 0 if the process is in another PID namespace */

    /* These change often, and so have their own cache line. */
    _Alignas(64) uint32_t calls; /* counts the changes to `callers` */
    uint32_t tracer_is_asleep;
    uint32_t wakeups;                    /* a futex */
    uint32_t cpu;                        /* on which the last caller ran */
    uint32_t tracer_cpu;                 /* on which auxcap last ran */
    uint64_t callers[THREAD_LIMIT / 64]; /* a bit for each thread with a request or a full chunk */
};

/* The lookup tables for untraced and for traced code follow the control page. */
enum { CONTROL_SIZE = TABLES_AT - CONTROL_AT + 2 * TABLE_SLOTS * sizeof(uint32_t) };

struct address_limit {
    uint64_t soft, hard;
};

/* The first bytes of the runtime. */
struct runtime_header {
    /* The offsets of routines in gate.S. */
    uint32_t start;
    uint32_t enter;
    uint32_t log_and_look_up;
    uint32_t look_up_untraced;
    uint32_t misses[2]; /* for untraced and for traced code */
    uint32_t syscall;
    uint32_t size; /* with the zeroed data */

    /* auxcap fills in the rest. */
    char memfd_name[8];
    int32_t memfd;
    uint32_t threads;
    uint64_t predecessor; /* the runtime of an earlier recording, if threads still waited in it */
    bool has_limit;       /* the kernel's RLIMIT_AS has been raised above the program's `limit` */
    struct address_limit limit;
};

/* The kernel's results for an interrupted system call, which the program never sees. */
enum restart_code {
    RESTART_NOT,
    RESTART_IF_ASKED = 512, /* unless a handler without SA_RESTART runs */
    RESTART_ALWAYS = 513,
    RESTART_UNLESS_HANDLED = 514,
    RESTART_BY_BLOCK = 516,
};

/* How a thread begins. This is the start of the top page of the thread's stack. */
struct thread_start {
    struct context context;
    uint64_t restart_code; /* if not 0, the ip is at a system call that attaching has interrupted */
    uint64_t transferred;  /* the bytes that the interrupted call had already sent or received */
};

static inline uint64_t thread_start_offset(uint32_t slot)
{
    return STACKS_AT + (slot + UINT64_C(1)) * STACK_SIZE - 4096;
}

static inline uint64_t thread_area_offset(uint32_t slot)
{
    return AREAS_AT + (uint64_t)slot * AREA_SIZE;
}

_Static_assert(offsetof(struct thread_area, context.ip) == AREA_IP &&
                   offsetof(struct thread_area, context.flags) == AREA_FLAGS &&
                   offsetof(struct thread_area, context.mask) == AREA_MASK &&
                   offsetof(struct thread_area, gate_mask) == AREA_GATE_MASK &&
                   offsetof(struct thread_area, resume) == AREA_RESUME &&
                   offsetof(struct thread_area, self) == AREA_SELF &&
                   offsetof(struct thread_area, thread) == AREA_THREAD &&
                   offsetof(struct thread_area, reason) == AREA_REASON &&
                   offsetof(struct thread_area, cursor) == AREA_CURSOR,
               "offsets.h does not match struct thread_area");
_Static_assert(sizeof(struct thread_area) <= CHUNK_MARGIN &&
                   sizeof(struct control_page) <= TABLES_AT - CONTROL_AT &&
                   sizeof(struct runtime_header) <= IMAGE_HEADER_SIZE &&
                   AREAS_AT + (uint64_t)THREAD_LIMIT * AREA_SIZE <= WINDOW_SIZE,
               "a part of the window overlaps the next part");
