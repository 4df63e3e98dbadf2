/* A program with frame pointers, a recursion and variables, for the reports on samples and SPE. */
#include <pthread.h>
#include <stdlib.h>

#define FUNCTION __attribute__((noinline)) static

static volatile long counters[8] __attribute__((aligned(64)));
static volatile long total[8] __attribute__((aligned(64))) = {1};

FUNCTION void count(long rounds)
{
    for (long i = 0; i < rounds; i++)
        counters[i % 8]++;
}

FUNCTION void add(long rounds)
{
    for (long i = 0; i < rounds; i++)
        total[0] += i;
    count(rounds / 2);
}

FUNCTION void descend(int depth) /* NOLINT(misc-no-recursion) */
{
    if (depth)
        descend(depth - 1);
    add(20000);
}

FUNCTION void *work(void *unused)
{
    for (int round = 0; round < 500; round++) {
        descend(3);
        count(40000);
    }
    return unused;
}

int main(void)
{
    pthread_t thread;

    if (pthread_create(&thread, NULL, work, NULL) != 0)
        return EXIT_FAILURE;
    work(NULL);
    return pthread_join(thread, NULL);
}
