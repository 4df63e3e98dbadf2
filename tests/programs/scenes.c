/* Usage: scenes NAME [NUMBER]. Programs for soft_pt's limits, filters, triggers and attaching. */
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#define OPAQUE __attribute__((noinline, used))

static long number;
static volatile long sink;
static volatile sig_atomic_t handled;
static pthread_barrier_t barrier;
static jmp_buf escape;

OPAQUE static void helper(long rounds)
{
    while (rounds--)
        sink += sink & 1 ? 3 : 5;
}

OPAQUE static void chosen(long round)
{
    if (round % 2)
        helper(3);
    sink++;
}

OPAQUE static void begin_phase(void)
{
    sink = 1;
}

OPAQUE static void end_phase(void)
{
    sink = 2;
}

static void phases(void)
{
    for (long round = 0; round < 30; round++) {
        if (round == 10 || round == 25)
            begin_phase();
        if (round == 14 || round == 27)
            end_phase();
        chosen(round);
    }
}

static void busy(void)
{
    for (long round = 0; round < number; round++)
        helper(100000);
}

OPAQUE static void stall(void)
{
    usleep(400000);
    sink++;
}

OPAQUE static void serve(long request)
{
    if (request == 3)
        longjmp(escape, 1);
    if (request == 20)
        stall();
    helper(10);
    sink++;
}

/* Request 3 never returns, and long after it request 20 is slow. */
static void *requests(void *unused)
{
    static long request;

    printf("%d\n", (int)gettid());
    if (setjmp(escape))
        stall();
    while (request < 30)
        serve(request++);
    return unused;
}

static void server(void)
{
    pthread_t thread;

    pthread_create(&thread, NULL, requests, NULL);
    pthread_join(thread, NULL);
}

OPAQUE static void doomed(volatile int *pointer)
{
    *pointer = 1; /* NOLINT(clang-analyzer-core.NullDereference) */
}

static void *idle_or_crash(void *crashes)
{
    volatile int *volatile nowhere = NULL;
    sigset_t all;

    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    pthread_barrier_wait(&barrier);
    if (crashes) {
        dprintf(STDOUT_FILENO, "%d\n", (int)gettid());
        doomed(nowhere);
    }
    pause();
    return NULL;
}

static void crowd(void)
{
    pthread_t thread;

    pthread_barrier_init(&barrier, NULL, 100);
    for (long i = 0; i < 100; i++)
        pthread_create(&thread, NULL, idle_or_crash, i == number ? &thread : NULL);
    pause();
}

static void wild_return(void)
{
    __asm__ volatile("push %0; ret" : : "r"(number));
}

/* NOLINTNEXTLINE(misc-no-recursion) */
OPAQUE static long recurse(long depth)
{
    volatile char frame[4096];

    frame[0] = (char)depth;
    return depth < 0 ? 0 : recurse(depth + 1) + frame[0];
}

static void overflow(void)
{
    dprintf(STDOUT_FILENO, "%d\n", (int)gettid());
    sink = recurse(0);
}

static void many_mappings(void)
{
    const int fd = open("/proc/self/exe", O_RDONLY);
    extern const char code_start[] __asm__("__executable_start");
    const uintptr_t offset = (uintptr_t)begin_phase - (uintptr_t)code_start;
    long mapped = 0;

    for (long i = 0; i < number; i++)
        mapped += mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd,
                       (off_t)(offset - offset % 4096)) != MAP_FAILED;
    printf("%ld\n", mapped);
}

/* NUMBER is RLIMIT_MEMLOCK in KiB. */
static void lock_memory(void)
{
    const rlim_t size = (rlim_t)number << 10;

    setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){size, size});
    printf("%s\n", mlockall(MCL_CURRENT | MCL_FUTURE) == 0 ? "locked" : strerror(errno));
    helper(100000);
}

static void count(int signal_number)
{
    handled += signal_number;
}

/* The signals go to the whole process group, and so to auxcap too. */
static void signal_group(void)
{
    const int signals[] = {SIGQUIT, SIGUSR1, SIGALRM, SIGRTMIN};

    for (size_t i = 0; i < sizeof signals / sizeof signals[0]; i++) {
        signal(signals[i], count);
        kill(0, signals[i]);
    }
    chosen(1);
    printf("%d\n", handled);
}

static void suspend(int signal_number)
{
    helper(1000000);
    sink = write(STDOUT_FILENO, "restored\n", strlen("restored\n"));
    signal(signal_number, SIG_DFL);
    raise(signal_number);
    handled = 1;
}

/* Like a pager, this has work to do before it stops. */
static void pager(void)
{
    signal(SIGTSTP, suspend);
    dprintf(STDOUT_FILENO, "ready\n");
    while (!handled)
        usleep(1000);
    dprintf(STDOUT_FILENO, "continued\n");
}

static void *write_much(void *fd)
{
    static char bytes[1 << 20];

    dprintf(STDOUT_FILENO, "wrote %zd\n", write(*(int *)fd, bytes, sizeof bytes));
    close(*(int *)fd);
    return NULL;
}

/* Answers each byte of its input. Meanwhile a second thread waits in a write that is half done. */
static void daemon_loop(void)
{
    static char bytes[4096];
    const int poller = epoll_create1(0);
    struct sigaction action;
    pthread_t writer;
    int ends[2];

    if (pipe(ends) != 0)
        abort();
    signal(SIGUSR1, count);
    pthread_create(&writer, NULL, write_much, &ends[1]);
    epoll_ctl(poller, EPOLL_CTL_ADD, STDIN_FILENO, &(struct epoll_event){.events = EPOLLIN});
    do {
        chosen(1);
        raise(SIGUSR1);
        sigaction(SIGUSR1, NULL, &action);
        dprintf(STDOUT_FILENO, "%d %d %d\n", handled / SIGUSR1, action.sa_handler == count,
                close(dup(0)) + fcntl(ends[1] + 1, F_GETFD));
    } while (epoll_wait(poller, &(struct epoll_event){0}, 1, -1) == 1 &&
             read(STDIN_FILENO, bytes, 1) == 1);
    while (read(ends[0], bytes, sizeof bytes) > 0)
        ;
    pthread_join(writer, NULL);
}

/* clang-format off */
#define SCENE(name) {#name, name}
static const struct {
    const char *name;
    void (*run)(void);
} scenes[] = {
    SCENE(phases), SCENE(busy), SCENE(server), SCENE(crowd), SCENE(wild_return), SCENE(overflow),
    SCENE(many_mappings), SCENE(lock_memory), SCENE(signal_group), SCENE(pager), SCENE(daemon_loop),
};
/* clang-format on */

int main(int argc, char **argv)
{
    setrlimit(RLIMIT_CORE, &(struct rlimit){0});
    number = argc > 2 ? strtol(argv[2], NULL, 0) : 0;
    for (size_t i = 0; argc >= 2 && i < sizeof scenes / sizeof scenes[0]; i++) {
        if (strcmp(argv[1], scenes[i].name) == 0) {
            scenes[i].run();
            return 0;
        }
    }
    return 99;
}
