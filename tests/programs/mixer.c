/*
 * Usage: mixer SEED STEPS
 * Runs a random mix of blocking calls, signals, threads, forks and limits, while a child sends
 * signals that the program ignores. The output depends only on the arguments, not on timing.
 */
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <spawn.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MIB = 1 << 20 };

static uint64_t state;
static volatile sig_atomic_t handled;
static volatile uint64_t order;
static sigjmp_buf escape;
static char bytes[MIB];

static unsigned pick(unsigned limit)
{
    state = state * 6364136223846793005U + 1442695040888963407U;
    return (unsigned)(state >> 33) % limit;
}

static void must(bool condition)
{
    if (!condition)
        abort();
}

static void report(const char *name, long result)
{
    dprintf(STDOUT_FILENO, "%s %ld %s\n", name, result, result == -1 ? strerror(errno) : "");
}

/* NOLINTNEXTLINE(misc-no-recursion) */
__attribute__((noinline)) static uint64_t descend(uint64_t value, unsigned depth)
{
    static uint64_t (*volatile again)(uint64_t, unsigned) = descend;

    if (!depth)
        return value;
    return (value & 1 ? again(value * 3 + 1, depth - 1) : descend(value / 2, depth - 1)) ^ depth;
}

static long compute(uint64_t value, unsigned rounds)
{
    double sum = 0;

    while (rounds--) {
        value = descend(value + rounds, rounds % 80);
        sum += (double)(value % 1000) / 7;
    }
    return (long)(value % 100000) + (long)sum;
}

static void handle(int number, void (*handler)(int, siginfo_t *, void *), int flags)
{
    sigaction(number, &(struct sigaction){.sa_sigaction = handler, .sa_flags = SA_SIGINFO | flags},
              NULL);
}

static void count(int number, siginfo_t *info, void *context)
{
    (void)info, (void)context;
    handled += compute((uint64_t)number, 3) != 0;
}

static void set_timer(long microseconds)
{
    setitimer(ITIMER_REAL, &(struct itimerval){{0, microseconds}, {0, microseconds}}, NULL);
}

static long status_of(pid_t child)
{
    int status = 0;

    return waitpid(child, &status, 0) < 0 ? -1 : status & ~WCOREFLAG;
}

static void *read_slowly(void *fd)
{
    static char sink[1 << 16];

    usleep(3000);
    while (read(*(int *)fd, sink, sizeof sink) > 0)
        usleep(100);
    return NULL;
}

static void long_write(void)
{
    const size_t size = MIB / 4 + pick(MIB / 2);
    pthread_t reader;
    int ends[2];

    must((pick(2) ? pipe(ends) : socketpair(AF_UNIX, SOCK_STREAM, 0, ends)) == 0);
    pthread_create(&reader, NULL, read_slowly, &ends[0]);
    report("write", pick(2) ? write(ends[1], bytes, size)
                            : writev(ends[1], (struct iovec[]){{bytes, 9}, {bytes, size}}, 2));
    close(ends[1]);
    pthread_join(reader, NULL);
    close(ends[0]);
}

static void time_out(void)
{
    const int poller = epoll_create1(0);
    sigset_t never;
    int ends[2];

    must(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){0, 4000},
               sizeof(struct timeval));
    sigemptyset(&never);
    report("descriptor", ends[0]);
    report("recv", recv(ends[0], bytes, 1, 0));
    report("epoll_wait", epoll_wait(poller, &(struct epoll_event){0}, 1, 3));
    report("sigtimedwait", sigtimedwait(&never, NULL, &(struct timespec){0, 2000000}));
    close(poller), close(ends[0]), close(ends[1]);
}

static void interrupt_read(void)
{
    const bool restarts = pick(2);
    pid_t child = 0;
    int ends[2];

    must(pipe(ends) == 0);
    if (restarts && !(child = fork())) {
        usleep(5000);
        _exit(write(ends[1], "x", 1) != 1);
    }
    handle(SIGALRM, count, restarts ? SA_RESTART : 0);
    set_timer(1000);
    report("read", read(ends[0], bytes, 1));
    set_timer(0);
    if (child)
        report("writer", status_of(child));
    close(ends[0]), close(ends[1]);
}

static void compute_in_storm(void)
{
    static char stack[1 << 17];
    const bool on_stack = pick(2);

    sigaltstack(&(stack_t){stack, on_stack ? 0 : SS_DISABLE, sizeof stack}, NULL);
    handle(SIGALRM, count, SA_RESTART | SA_ONSTACK);
    handle(SIGPROF, count, SA_RESTART | SA_ONSTACK);
    set_timer(150 + pick(200));
    setitimer(ITIMER_PROF, &(struct itimerval){{0, 100}, {0, 100}}, NULL);

    long sum = 0;
    for (unsigned i = 0; i < 40; i++)
        sum += compute(pick(1000), 100) + (getppid() < 0);
    setitimer(ITIMER_PROF, &(struct itimerval){0}, NULL);
    set_timer(0);
    report("storm", sum);
}

static void note_order(int number, siginfo_t *info, void *context)
{
    (void)context;
    order = order * 31 + (uint64_t)(number + info->si_value.sival_int);
    handled++;
}

static void *queue_signals(void *thread)
{
    for (int i = 0; i < 40; i++)
        pthread_sigqueue(*(pthread_t *)thread, SIGRTMIN, (union sigval){i});
    return NULL;
}

static void keep_order(void)
{
    pthread_t self = pthread_self(), sender;
    sigset_t some, before;

    order = 0;
    handled = 0;
    handle(SIGRTMIN, note_order, SA_RESTART);
    pthread_create(&sender, NULL, queue_signals, &self);
    while (handled < 40)
        usleep((unsigned)compute(1, 50) % 50);
    pthread_join(sender, NULL);

    /* These arrive together, so that the kernel stacks their frames. */
    sigemptyset(&some);
    for (int i = 1; i < 5; i++) {
        handle(SIGRTMIN + i, note_order, pick(2) ? SA_NODEFER : 0);
        sigaddset(&some, SIGRTMIN + i);
    }
    sigprocmask(SIG_BLOCK, &some, &before);
    for (int i = 0; i < 8; i++)
        pthread_sigqueue(self, SIGRTMIN + 1 + (int)pick(4), (union sigval){i});
    sigprocmask(SIG_SETMASK, &before, NULL);
    report("order", (long)(order % 1000003));
}

static void note_mask(int number, siginfo_t *info, void *context)
{
    sigset_t now;

    (void)number, (void)info;
    sigprocmask(SIG_BLOCK, NULL, &now);
    order = now.__val[0] * 3 + ((ucontext_t *)context)->uc_sigmask.__val[0];
}

static void change_actions(void)
{
    const int number = (int[]){SIGUSR1, SIGSEGV, SIGQUIT, SIGTERM}[pick(4)];
    const int flags = (int)((pick(2) ? SA_RESETHAND : 0) | (pick(2) ? SA_NODEFER : 0));
    struct sigaction action = {.sa_sigaction = note_mask, .sa_flags = SA_SIGINFO | flags}, old;
    sigset_t mask, before;

    sigemptyset(&mask);
    sigaddset(&mask, (int[]){SIGBUS, SIGFPE, SIGHUP}[pick(3)]);
    sigaddset(&action.sa_mask, (int[]){SIGILL, SIGINT, SIGKILL}[pick(3)]);
    sigprocmask(SIG_BLOCK, &mask, &before);
    sigaction(number, &action, &old);
    report("default", old.sa_handler == SIG_DFL);
    raise(number);
    report("masks", (long)order);
    sigaction(number, &old, &action);
    report("action", action.sa_sigaction == note_mask);
    report("flags", action.sa_flags ^ (long)action.sa_mask.__val[0] << 32);
    sigprocmask(SIG_SETMASK, &before, &mask);
    report("mask", (long)mask.__val[0]);
}

static void *work(void *value)
{
    *(long *)value = compute((uint64_t) * (long *)value, 400);
    return NULL;
}

static void run_threads(void)
{
    const unsigned count = 1 + pick(4);
    pthread_t threads[4];
    long values[4];

    for (unsigned i = 0; i < count; i++) {
        values[i] = pick(1000);
        pthread_create(&threads[i], NULL, work, &values[i]);
    }
    for (unsigned i = 0; i < count; i++) {
        pthread_join(threads[i], NULL);
        report("thread", values[i]);
    }
}

static void leave_fault(int number, siginfo_t *info, void *context)
{
    (void)context;
    order = (uintptr_t)info->si_addr;
    siglongjmp(escape, number);
}

static void fault(void)
{
    volatile char *volatile nowhere = NULL;
    const unsigned offset = pick(4096);

    handle(SIGSEGV, leave_fault, 0);
    if (!sigsetjmp(escape, 1))
        nowhere[offset] = 1; /* NOLINT(clang-analyzer-core.NullDereference) */
    signal(SIGSEGV, SIG_DFL);
    report("fault", (long)order);
}

static void run_child(void)
{
    const unsigned ending = pick(5);
    const pid_t child = fork();
    sigset_t all;

    if (child) {
        report("child", status_of(child));
        return;
    }
    sigfillset(&all);
    if (ending == 0)
        sigprocmask(SIG_BLOCK, &all, NULL);
    if (ending <= 1)
        __builtin_trap();
    if (ending == 2)
        abort();
    if (ending == 3)
        execlp("false", "false", NULL);
    _exit((int)(compute(state, 100) % 100));
}

static void spawn(void)
{
    char *const argv[] = {(char[]){"true"}, NULL};
    pid_t child = 0;
    const int error =
        posix_spawnp(&child, pick(3) ? "true" : "no-such-program", NULL, NULL, argv, environ);

    report("spawn", error ? error : status_of(child));
}

/* The size of the program's own mappings. soft_pt has its own at 0x7e80........ */
static rlim_t own_size(void)
{
    FILE *maps = fopen("/proc/self/maps", "r");
    rlim_t size = 0;

    for (char line[4096], *end; fgets(line, sizeof line, maps);) {
        const uint64_t start = strtoull(line, &end, 16);

        if (start >> 32 != 0x7e80)
            size += strtoull(end + 1, NULL, 16) - start;
    }
    fclose(maps);
    return size;
}

static bool can_map(size_t size)
{
    void *memory = mmap(NULL, size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    return memory != MAP_FAILED && munmap(memory, size) == 0;
}

static void limit_child(void)
{
    const rlim_t room = (1 + pick(8)) * (rlim_t)MIB;
    const pid_t child = fork();

    if (child) {
        report("limited", status_of(child));
        return;
    }

    const rlim_t size = own_size() + room + MIB * 3 / 4;
    struct rlimit limit = {size, size};
    report("setrlimit", setrlimit(RLIMIT_AS, &limit));
    getrlimit(RLIMIT_AS, &limit);
    report("getrlimit", limit.rlim_cur == size && limit.rlim_max == size);
    report("room", can_map(room) + 2 * can_map(room + MIB));
    report("raise", setrlimit(RLIMIT_AS, &(struct rlimit){size, size + 1}));
    _exit(0);
}

static void run_new_code(void)
{
    uint8_t *code =
        mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    long sum = 0;

    /* mov [rip + 1], dil; mov eax, 0; ret. The first instruction changes the second. */
    memcpy(code, (uint8_t[]){0x40, 0x88, 0x3d, 1, 0, 0, 0, 0xb8, 0, 0, 0, 0, 0xc3}, 13);
    for (int i = 0; i < 4; i++) {
        code[9] = (uint8_t)pick(256);
        sum = sum * 7 + ((int (*)(unsigned))(void *)code)(pick(256));
    }
    munmap(code, 4096);
    report("code", sum);
}

static pid_t start_noise(void)
{
    const pid_t parent = getpid();
    const pid_t child = fork();

    if (child)
        return child;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    for (int i = 0; getppid() == parent; i++) {
        kill(parent, (int[]){SIGWINCH, SIGURG, SIGCHLD, SIGUSR2}[i % 4]);
        usleep(500);
    }
    _exit(0);
}

int main(int argc, char **argv)
{
    static void (*const steps[])(void) = {
        long_write, time_out,       interrupt_read, compute_in_storm,
        keep_order, change_actions, run_threads,    fault,
        run_child,  spawn,          limit_child,    run_new_code};

    if (argc != 3)
        return 99;
    state = strtoull(argv[1], NULL, 0);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0});
    signal(SIGUSR2, SIG_IGN);

    const pid_t noise = start_noise();
    for (long left = strtol(argv[2], NULL, 0); left > 0; left--)
        steps[pick(sizeof steps / sizeof steps[0])]();
    kill(noise, SIGKILL);
    report("noise", status_of(noise));
    return 0;
}
