/* Dies or stalls in the way that its argument names. The tests find the lines by their comments. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define KEPT __attribute__((noinline))

static volatile int count;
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
