/*
 * The command that the tests record. Its arguments are steps, run in order:
 *
 *   spin MS       use that much CPU time
 *   trace BYTES   spin until the test driver has made that many more bytes; fail if it never does
 *   opened        spin until the test driver's count of opened events is not 0
 *   emit BYTES    make the model on this CPU write that many bytes at once
 *   drained       sleep until auxcap has read all whole pages of trace
 *   fill          spin until the driver has met a full ring
 *   overflow      stop auxcap, spin until the driver has met a full ring, and continue auxcap
 *   flood COUNT   stop auxcap, change name that many times, and leave auxcap stopped
 *   resume        continue auxcap
 *   cpu N         move to that CPU
 *   fork COUNT    that many processes run the remaining steps; so does "threads COUNT"
 *   nap           sleep for a moment
 *   doze MS       spin for that much CPU time, with a nap after each millisecond
 *   call MS       call timed_call(), which sleeps for so long
 *   mark          call landmark()
 *   await FILE    sleep until the file exists
 *   block FIFO    sleep, and never wake up, until a writer opens the FIFO
 *   breed COUNT   keep making threads, up to that many, and have each run the remaining steps
 *   churn         make threads for ever, each of which sleeps for 20 ms and works a little
 *   swarm COUNT   fork that many processes in turn, each of which works for a millisecond
 *   repeat        run the remaining steps for ever
 *   again         exec this program, to run the remaining steps
 *   crash         die of SIGSEGV
 *   say TEXT      print a line
 *   interrupt     send SIGINT to the process group, as a terminal would
 *   kill SIGNAL   send that to auxcap
 */
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum {
    PATIENCE_US = 20000000,
    TASK_LIMIT = 64,
};

static pid_t recorder;

static long cpu_time_us(void)
{
    struct timespec now;

    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

__attribute__((noinline)) static void busy_loop(void)
{
    for (volatile int i = 0; i < 100000; i++)
        ;
}

/*
 * While a hypervisor holds up the CPU, the thread's CPU time runs on, although the thread does no
 * work and has no samples. So one pass of the loop counts for only a part of the spin.
 */
static void spin(long milliseconds)
{
    const long longest_pass = MAX(milliseconds / 4, 1) * 1000;

    for (long left = milliseconds * 1000, before = cpu_time_us(); left > 0;) {
        busy_loop();

        const long now = cpu_time_us();
        left -= MIN(now - before, longest_pass);
        before = now;
    }
}

static long driver_counter(const char *name)
{
    char text[128];

    snprintf(text, sizeof text, "/sys/module/fake_trace/parameters/%s", name);

    FILE *file = fopen(text, "re");
    if (!file || !fgets(text, sizeof text, file))
        abort();
    fclose(file);
    return strtol(text, NULL, 10);
}

/* It never sleeps: a context switch can revive a trace that the recorder failed to restart. */
static void await_counter(const char *name, long increase)
{
    const long goal = driver_counter(name) + increase;
    const long deadline = cpu_time_us() + PATIENCE_US;

    while (driver_counter(name) < goal) {
        if (cpu_time_us() > deadline) {
            fprintf(stderr, "workload: the driver's count of %s stands still\n", name);
            kill(recorder, SIGCONT);
            _exit(99);
        }
        busy_loop();
    }
}

static void trace(long bytes)
{
    await_counter("bytes", bytes);
}

static void await_opening(long unused)
{
    (void)unused;
    while (!driver_counter("opens"))
        ;
}

static void emit(long bytes)
{
    FILE *file = fopen("/sys/module/fake_trace/parameters/emit", "we");

    if (!file || fprintf(file, "%ld", bytes) < 0 || fclose(file) != 0)
        abort();
}

static void await_drain(long unused)
{
    (void)unused;
    while (driver_counter("unread"))
        usleep(2000);
}

static void fill(long unused)
{
    (void)unused;
    await_counter("stalls", 1);
}

static void overflow(long unused)
{
    (void)unused;
    kill(recorder, SIGSTOP);
    await_counter("stalls", 1);
    kill(recorder, SIGCONT);
}

static void flood(long count)
{
    kill(recorder, SIGSTOP);
    usleep(100000);
    while (count--)
        prctl(PR_SET_NAME, "flood");
}

static void resume(long unused)
{
    (void)unused;
    kill(recorder, SIGCONT);
}

static void move_to_cpu(long cpu)
{
    cpu_set_t set;

    CPU_ZERO(&set);
    CPU_SET((size_t)cpu, &set);
    if (sched_setaffinity(0, sizeof set, &set) != 0)
        abort();
}

static void nap(long unused)
{
    (void)unused;
    usleep(2000);
}

static void doze(long milliseconds)
{
    while (milliseconds--) {
        spin(1);
        nap(0);
    }
}

static void interrupt(long unused)
{
    (void)unused;
    kill(0, SIGINT);
}

static void kill_recorder(long signal_number)
{
    kill(recorder, (int)signal_number);
}

__attribute__((noinline)) static void timed_call(long milliseconds)
{
    if (milliseconds)
        usleep((useconds_t)milliseconds * 1000);
}

__attribute__((noinline)) static void landmark(long unused)
{
    __asm__ volatile("nop" : : "r"(unused));
}

static void *live_briefly(void *unused)
{
    usleep(20000);
    busy_loop();
    return unused;
}

static void churn(long unused)
{
    (void)unused;
    for (pthread_t thread;;) {
        if (pthread_create(&thread, NULL, live_briefly, NULL) == 0)
            pthread_detach(thread);
    }
}

static void swarm(long count)
{
    while (count--) {
        if (fork() == 0) {
            spin(1);
            _exit(0);
        }
        wait(NULL);
    }
}

static void crash(long unused)
{
    (void)unused;
    raise(SIGSEGV);
}

static const struct step {
    const char *name;
    bool takes_number;
    void (*run)(long number);
} steps[] = {
    {"spin", true, spin},
    {"trace", true, trace},
    {"opened", false, await_opening},
    {"overflow", false, overflow},
    {"flood", true, flood},
    {"resume", false, resume},
    {"cpu", true, move_to_cpu},
    {"nap", false, nap},
    {"interrupt", false, interrupt},
    {"kill", true, kill_recorder},
    {"call", true, timed_call},
    {"mark", false, landmark},
    {"churn", false, churn},
    {"crash", false, crash},
    {"emit", true, emit},
    {"drained", false, await_drain},
    {"fill", false, fill},
    {"swarm", true, swarm},
    {"doze", true, doze},
    {0},
};

static void *run_steps(void *words);

static void run_in_threads(long count, char **words)
{
    pthread_t threads[TASK_LIMIT];

    for (long i = 0; i < count; i++)
        pthread_create(&threads[i], NULL, run_steps, words);
    for (long i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
}

/* Each thread makes the next, so that new ones come from those that are new themselves. */
static void *breed(void *words)
{
    static long made;
    pthread_t next;
    const bool goes_on = ++made < strtol(((char **)words)[1], NULL, 0);

    usleep(3000);
    if (goes_on && pthread_create(&next, NULL, breed, words) != 0)
        abort();
    run_steps((char **)words + 2);
    if (goes_on)
        pthread_join(next, NULL);
    return NULL;
}

static void await_file(const char *path)
{
    while (access(path, F_OK) != 0)
        usleep(100000);
}

/* Returns only in the children. */
static void fork_children(long count)
{
    int failed = 0;

    while (count--) {
        if (fork() == 0)
            return;
    }
    for (int status; wait(&status) > 0;)
        failed |= status;
    _exit(failed ? 99 : 0);
}

/* Runs a step whose argument is text. Returns false for any other step. */
static bool run_text_step(const char *name, const char *text)
{
    if (strcmp(name, "say") == 0)
        dprintf(STDOUT_FILENO, "%s\n", text);
    else if (strcmp(name, "await") == 0)
        await_file(text);
    else if (strcmp(name, "block") == 0)
        close(open(text, O_RDONLY | O_CLOEXEC));
    else
        return false;
    return true;
}

static void *run_steps(void *words)
{
    char **repeat = NULL;

    for (char **word = words; word && *word; word = word[1] ? word + 1 : repeat) {
        const long number = word[1] ? strtol(word[1], NULL, 0) : 0;
        const struct step *step = steps;

        while (step->name && strcmp(step->name, *word) != 0)
            step++;
        if (step->name) {
            step->run(number);
            word += step->takes_number;
        } else if (word[1] && run_text_step(*word, word[1])) {
            word++;
        } else if (strcmp(*word, "breed") == 0) {
            pthread_t first;

            if (!word[1] || pthread_create(&first, NULL, breed, word) != 0)
                abort();
            pthread_join(first, NULL);
            break;
        } else if (strcmp(*word, "repeat") == 0) {
            repeat = word;
        } else if (strcmp(*word, "again") == 0) {
            execv("/proc/self/exe", word);
        } else if (strcmp(*word, "fork") == 0) {
            fork_children(number);
            word++;
        } else if (strcmp(*word, "threads") == 0 && number <= TASK_LIMIT) {
            run_in_threads(number, word + 2);
            break;
        } else {
            abort();
        }
    }
    return NULL;
}

int main(int argc, char **argv)
{
    recorder = getppid();
    run_steps(argv + (argc > 0));
    return 0;
}
