/* Dies or stalls in the way that its argument names. The tests find the lines by their comments. */
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>
#include <unistd.h>

#define KEPT __attribute__((noinline))

static volatile int count, aborts;
static int *volatile nowhere;
static void (*volatile no_function)(void);

static KEPT void overwrite(volatile char *bytes, size_t size)
{
    while (size--)
        bytes[size] = 'A';
}

static KEPT __attribute__((no_stack_protector)) void parse(void)
{
    char name[16];

    overwrite(name, (size_t)count + 64);
} /* return from parse */

static KEPT void check(void)
{
    abort(); /* call abort */
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static KEPT void descend(int depth)
{
    if (depth)
        descend(depth - 1);
    else if (aborts)
        check();
    else
        *nowhere = 1; /* store */
    count++;
}

static void *work(void *crashes)
{
    if (crashes)
        descend(0);
    pause();
    return NULL;
}

static KEPT void compact(void)
{
    for (int i = 0; i < 100000; i++)
        count = count & 1;
    usleep(150000);
}

static KEPT void serve(int request)
{
    if (request == 50)
        compact();
    count = count & 1;
}

static KEPT void spin(void)
{
    for (;;)
        count++;
}

static void *compute(void *is_over)
{
    while (!*(volatile int *)is_over)
        count = 1;
    return NULL;
}

static KEPT void nap(void)
{
    usleep(150000);
    count = 0;
}

static void nap_beside_a_loop(void)
{
    static volatile int is_over;
    pthread_t thread;

    pthread_create(&thread, NULL, compute, (void *)&is_over);
    while (!count)
        usleep(1000);
    nap();
    is_over = 1;
    pthread_join(thread, NULL);
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static KEPT void walk(int depth)
{
    if (depth) {
        walk(depth - 1);
        compact();
    } else {
        nap();
    }
    count++;
}

static ucontext_t caller, generator;

static void generate(void)
{
    for (;;)
        swapcontext(&generator, &caller);
}

static KEPT void consume(void)
{
    static char stack[64 * 1024];

    getcontext(&generator);
    generator.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    makecontext(&generator, generate, 0);
    swapcontext(&caller, &generator);
    compact();
    swapcontext(&caller, &generator);
    count++;
}

static void raise_again(int number)
{
    signal(number, SIG_DFL);
    raise(number);
}

static KEPT void dispatch_more(const char *way)
{
    if (!strcmp(way, "spin")) {
        alarm(1);
        spin();
    } else if (!strcmp(way, "loop")) {
        nap_beside_a_loop();
    } else if (!strcmp(way, "walk")) {
        walk(count + 1);
    } else if (!strcmp(way, "again")) {
        signal(SIGSEGV, raise_again);
        descend(count);
    } else if (!strcmp(way, "consume")) {
        consume();
        descend(0);
    } else if (!strcmp(way, "abyss")) {
        aborts = 1;
        descend(count + 20000);
    } else if (!strcmp(way, "unmapped")) {
        void *library = dlopen("libm.so.6", RTLD_NOW);

        no_function = dlsym(library, "fegetround");
        dlclose(library);
        no_function();
    }
}

static KEPT void dispatch(const char *way)
{
    pthread_t thread;

    if (!strcmp(way, "smash"))
        parse(); /* call parse */
    else if (!strcmp(way, "abort"))
        check(); /* call check */
    else if (!strcmp(way, "stall"))
        for (int request = 0; request <= 50; request++)
            serve(request);
    else if (!strcmp(way, "null"))
        no_function();
    else if (!strcmp(way, "deep"))
        descend(count + 100);
    else if (strcmp(way, "thread") != 0)
        dispatch_more(way); /* call more */
    else if (!pthread_create(&thread, NULL, work, NULL) &&
             !pthread_create(&thread, NULL, work, (void *)way))
        pause();
    count++;
}

int main(int argument_count, char **arguments)
{
    dispatch(arguments[argument_count - 1]); /* call dispatch */
    return !count;
}
