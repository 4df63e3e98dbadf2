/* Usage: behaviours NAME. Each does what a tracer could get wrong, and prints the result. */
#include <asm/prctl.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <spawn.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/sendfile.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define OPAQUE __attribute__((noinline, used))

enum { PAGE = 4096, RWX = PROT_READ | PROT_WRITE | PROT_EXEC };

extern const char code_start[] __asm__("__executable_start"), code_end[] __asm__("etext");

static volatile sig_atomic_t handled, strays;
static sigjmp_buf escape;

static void handle(int signal_number, void (*handler)(int, siginfo_t *, void *), int flags)
{
    sigaction(signal_number,
              &(struct sigaction){.sa_sigaction = handler, .sa_flags = SA_SIGINFO | flags}, NULL);
}

static uintptr_t interrupted_at(void *context)
{
    return (uintptr_t)((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP];
}

/* A stray is a signal whose context shows an address outside this program's own code. */
static void count_signal(int signal_number, siginfo_t *info, void *context)
{
    const uintptr_t ip = interrupted_at(context);

    (void)signal_number, (void)info;
    handled++;
    strays += ip < (uintptr_t)code_start || ip >= (uintptr_t)code_end;
}

static void set_timer(long first_us, long then_us)
{
    setitimer(ITIMER_REAL, &(struct itimerval){{0, then_us}, {0, first_us}}, NULL);
}

OPAQUE static uint64_t twist(uint64_t value)
{
    static volatile uint64_t increment = 12345;

    return value & 1 ? value * 3 + increment : value >> 1;
}

static uint64_t churn(long rounds)
{
    uint64_t (*volatile step)(uint64_t) = twist;
    uint64_t value = 27;

    while (rounds--)
        value = step(twist(value)) + (uint64_t)rounds;
    return value;
}

/* Signals land on every instruction of the translated code, and the result must not change. */
static void timer_storm(void)
{
    const uint64_t expected = churn(2000);
    bool same = true;

    handle(SIGALRM, count_signal, 0);
    set_timer(300, 300);
    while (handled < 500)
        same &= churn(2000) == expected;
    printf("same %d, mostly own code %d\n", same, strays < 10);
}

static void leave_fault(int signal_number, siginfo_t *info, void *context)
{
    const uintptr_t ip = interrupted_at(context);

    printf("signal %d at +%#tx, address %s\n", signal_number,
           (ptrdiff_t)(ip - (uintptr_t)code_start),
           (uintptr_t)info->si_addr == ip ? "the same" : "other");
    siglongjmp(escape, 1);
}

static void faults(void)
{
    static volatile int zero;
    static const int constant = 1;

    handle(SIGSEGV, leave_fault, 0);
    handle(SIGILL, leave_fault, 0);
    handle(SIGFPE, leave_fault, 0);
    handle(SIGTRAP, leave_fault, 0);
    if (!sigsetjmp(escape, 1))
        __asm__ volatile("movl $2, %0" : : "m"(constant));
    if (!sigsetjmp(escape, 1))
        __asm__ volatile("ud2");
    if (!sigsetjmp(escape, 1))
        __asm__ volatile("divl %0" : : "m"(zero) : "rax", "rdx");
    if (!sigsetjmp(escape, 1))
        __asm__ volatile("int3");
}

static void raise_twice(void)
{
    handle(SIGUSR1, count_signal, 0);
    raise(SIGUSR1);
    raise(SIGUSR1);
    _exit(handled);
}

static void blocked_trap(void)
{
    sigset_t all, before;

    handle(SIGTRAP, count_signal, 0);
    handle(SIGUSR1, count_signal, 0);
    sigfillset(&all);
    sigdelset(&all, SIGUSR1);
    sigprocmask(SIG_BLOCK, &all, &before);
    raise(SIGTRAP);
    raise(SIGUSR1);
    printf("%d", handled);
    sigprocmask(SIG_SETMASK, &before, NULL);
    printf(" then %d\n", handled);
}

static void write_later(int fd)
{
    if (fork() == 0) {
        usleep(200000);
        _exit(write(fd, "x", 1) != 1);
    }
}

static void interrupted_calls(void)
{
    struct epoll_event event = {.events = EPOLLIN};
    const int poller = epoll_create1(0);
    int ends[2];
    char byte;

    if (pipe(ends) != 0)
        abort();
    handle(SIGALRM, count_signal, SA_RESTART);
    write_later(ends[1]);
    set_timer(20000, 0);
    printf("restarted %zd\n", read(ends[0], &byte, 1));
    wait(NULL);

    handle(SIGALRM, count_signal, 0);
    set_timer(20000, 20000);
    printf("interrupted %d\n", read(ends[0], &byte, 1) < 0 && errno == EINTR);

    /* A tracer sees even an ignored signal, but the program must not. */
    signal(SIGALRM, SIG_IGN);
    epoll_ctl(poller, EPOLL_CTL_ADD, ends[0], &event);
    write_later(ends[1]);
    printf("undisturbed %d\n", epoll_wait(poller, &event, 1, -1));
    wait(NULL);
}

static void job_control(void)
{
    const pid_t child = fork();
    int status;

    if (!child) {
        raise(SIGSTOP);
        _exit((int)(churn(1000) % 100));
    }
    waitpid(child, &status, WUNTRACED);
    printf("stopped %d\n", WIFSTOPPED(status));
    kill(child, SIGCONT);
    waitpid(child, &status, 0);
    printf("status %d\n", WEXITSTATUS(status));
}

static void *call_library(void *function)
{
    printf("%.3f\n", ((double (*)(double))function)(0.5));
    return NULL;
}

static void *spin(void *stop)
{
    /* Slowly, or its trace would dwarf the rest. */
    while (!*(volatile bool *)stop)
        __asm__ volatile(".rept 100; pause; .endr");
    return NULL;
}

/* Libraries come and go at the same addresses, while another thread runs. */
static void libraries(void)
{
    static bool stop;
    pthread_t spinner, caller;

    pthread_create(&spinner, NULL, spin, &stop);
    for (int round = 0; round < 6; round++) {
        void *library = dlopen(round % 2 ? "libm.so.6" : "libresolv.so.2", RTLD_NOW);

        if (round % 2) {
            pthread_create(&caller, NULL, call_library, dlsym(library, "cos"));
            pthread_join(caller, NULL);
        } else {
            printf("%u\n", ((unsigned (*)(const char *))dlsym(library, "ns_get16"))("ab"));
        }
        dlclose(library);
    }
    stop = true;
    pthread_join(spinner, NULL);
}

static void *exec_echo(void *unused)
{
    execlp("echo", "echo", "from a thread", NULL);
    return unused;
}

static void spawning(void)
{
    char name[] = "true";
    char *const argv[] = {name, NULL};
    static bool never;
    pthread_t thread;
    pid_t child;
    int status;

    posix_spawnp(&child, name, NULL, NULL, argv, environ);
    waitpid(child, &status, 0);
    printf("spawned %d\n", status);
    fflush(stdout);
    pthread_create(&thread, NULL, spin, &never);
    pthread_create(&thread, NULL, exec_echo, NULL);
    pthread_exit(NULL);
}

static void clocks(void)
{
    struct timespec first, second;

    clock_gettime(CLOCK_MONOTONIC, &first);
    usleep(1000);
    clock_gettime(CLOCK_MONOTONIC, &second);
    printf("time passes %d\n", memcmp(&first, &second, sizeof first) != 0);
}

OPAQUE static void doomed(volatile int *pointer)
{
    *pointer = 1; /* NOLINT(clang-analyzer-core.NullDereference) */
}

static void crash(void)
{
    volatile int *volatile nowhere = NULL;

    doomed(nowhere);
    puts("survived");
}

static void call_null(void)
{
    void (*volatile nothing)(void) = NULL;

    nothing(); /* NOLINT(clang-analyzer-core.CallAndMessage) */
    puts("survived");
}

/* Writes "mov eax, VALUE; ret" through one address and runs it at another, twice. */
static void rewrite(uint8_t *writable, void *executable, int protection_between)
{
    for (uint8_t value = 1; value <= 2; value++) {
        const uint8_t code[] = {0xb8, value, 0, 0, 0, 0xc3};
        void *page = writable - (uintptr_t)writable % PAGE;

        if (protection_between)
            mprotect(page, PAGE, RWX);
        memcpy(writable, code, sizeof code);
        if (protection_between)
            mprotect(page, PAGE, protection_between);
        printf("%d ", ((int (*)(void))executable)());
        fflush(stdout);
    }
}

__asm__(
    ".pushsection .text\n.balign 4096\npatchable: mov $9, %eax\nret\n.balign 4096\n.popsection");
extern uint8_t patchable[];

static void self_modifying(void)
{
    const int file = open(".", O_TMPFILE | O_RDWR, 0600);
    uint8_t *both = mmap(NULL, PAGE, RWX, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    if (ftruncate(file, PAGE) != 0)
        abort();
    rewrite(both, both, 0);
    rewrite(both, both, PROT_READ | PROT_EXEC);
    rewrite(mmap(NULL, PAGE, PROT_WRITE, MAP_SHARED, file, 0),
            mmap(NULL, PAGE, PROT_READ | PROT_EXEC, MAP_PRIVATE, file, 0), 0);
    printf("%d ", ((int (*)(void))(void *)patchable)());
    rewrite(patchable, patchable, PROT_READ | PROT_EXEC);
    printf("%d\n", (int)(churn(10) % 100));
}

/* A copy of this program is mapped as code, and rewritten through a second mapping. */
static void second_mapping(void)
{
    const off_t offset = (off_t)((uintptr_t)patchable - (uintptr_t)code_start);
    const int copy = open("copy", O_RDWR | O_CREAT, 0700);

    if (sendfile(copy, open("/proc/self/exe", O_RDONLY), NULL, INT32_MAX) < offset)
        abort();

    uint8_t *writable = mmap(NULL, PAGE, PROT_WRITE, MAP_SHARED, copy, offset);
    close(copy);
    rewrite(writable,
            mmap(NULL, PAGE, PROT_READ | PROT_EXEC, MAP_PRIVATE, open("copy", O_RDONLY), offset),
            0);
}

static void through_proc(void)
{
    int (*function)(void) = (int (*)(void))(void *)patchable;
    const int before = function();
    const int memory = open("/proc/self/mem", O_RDWR);

    if (pwrite(memory, "\x05", 1, (off_t)(uintptr_t)patchable + 1) == 1)
        printf("%d then %d\n", before, function());
}

static void segment(void)
{
    static const long words[] = {11, 22};
    static bool stop;
    pthread_t spinner;
    long value;

    pthread_create(&spinner, NULL, spin, &stop);
    syscall(SYS_arch_prctl, ARCH_SET_GS, words);
    __asm__ volatile("mov %%gs:8, %0" : "=r"(value));
    stop = true;
    pthread_join(spinner, NULL);
    printf("%ld\n", value);
}

static void unknown_instruction(void)
{
    handle(SIGILL, leave_fault, 0);
    if (!sigsetjmp(escape, 1))
        __asm__ volatile(".byte 0x06");
}

static void far_return(void)
{
    __asm__ volatile(
        "sub $128, %%rsp; pushq $0x33; lea 1f(%%rip), %%rax; push %%rax; lretq; 1: add $128, %%rsp"
        :
        :
        : "rax");
    puts("back");
}

static void debugger(void)
{
    for (int attach = 0; attach < 2; attach++) {
        const pid_t child = fork();

        if (!child) {
            if (!attach && ptrace(PTRACE_TRACEME, 0, NULL, NULL) == 0)
                raise(SIGUSR1);
            pause();
        }

        int status = 0;
        if (!attach || ptrace(PTRACE_ATTACH, child, NULL, NULL) == 0)
            waitpid(child, &status, 0);
        printf("stopped by %d\n", WSTOPSIG(status));
        fflush(stdout);
        kill(child, SIGKILL);
        waitpid(child, NULL, 0);
    }
}

static void sandbox(void)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_memfd_create, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    int status;

    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    printf("filter %d\n",
           prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, rules}));
    if (fork() == 0)
        _exit(3);
    wait(&status);
    printf("status %#x\n", status);
}

__asm__(".pushsection .text\nsprawl:\n.rept 420000\njz .+2\n.endr\nret\n.popsection");
extern void sprawl(void);

/* More blocks than the cache holds, with another thread in it when it has to be emptied. */
static void huge(void)
{
    static bool stop;
    pthread_t spinner;

    pthread_create(&spinner, NULL, spin, &stop);
    sprawl();
    stop = true;
    pthread_join(spinner, NULL);
    puts("done");
}

/* Says that it is ready, and ends by itself a moment after SIGINT. */
static void graceful(void)
{
    handle(SIGINT, count_signal, 0);
    printf("ready %d\n", (int)getpid());
    fflush(stdout);
    while (!handled)
        churn(100);
    usleep(300000);
    printf("interrupted %d time\n", handled);
    exit(5);
}

/* clang-format off */
#define BEHAVIOUR(name) {#name, name}
static const struct {
    const char *name;
    void (*run)(void);
} behaviours[] = {
    BEHAVIOUR(timer_storm), BEHAVIOUR(faults), BEHAVIOUR(raise_twice), BEHAVIOUR(blocked_trap),
    BEHAVIOUR(interrupted_calls), BEHAVIOUR(job_control), BEHAVIOUR(libraries), BEHAVIOUR(spawning),
    BEHAVIOUR(clocks), BEHAVIOUR(crash), BEHAVIOUR(call_null), BEHAVIOUR(self_modifying),
    BEHAVIOUR(through_proc), BEHAVIOUR(segment), BEHAVIOUR(unknown_instruction),
    BEHAVIOUR(far_return), BEHAVIOUR(debugger), BEHAVIOUR(sandbox), BEHAVIOUR(huge),
    BEHAVIOUR(graceful), BEHAVIOUR(second_mapping),
};
/* clang-format on */

int main(int argc, char **argv)
{
    for (size_t i = 0; argc == 2 && i < sizeof behaviours / sizeof behaviours[0]; i++) {
        if (strcmp(argv[1], behaviours[i].name) == 0) {
            behaviours[i].run();
            return 0;
        }
    }
    return 99;
}
