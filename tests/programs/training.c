/* A program for profile-guided builds. How often each function and each branch runs is known. */
#include <stdio.h>
#include <stdlib.h>

#define SEPARATE __attribute__((noinline))

enum { ROUNDS = 10000, RARE_PERIOD = 100, KEYS = 2 };

static volatile unsigned total;

SEPARATE static void rare(unsigned value)
{
    total ^= value;
}

SEPARATE static void common(unsigned value)
{
    total += value;
}

SEPARATE static void never(unsigned value)
{
    total -= value;
}

SEPARATE static void step(unsigned round)
{
    if (round % RARE_PERIOD == 0)
        rare(round);
    else
        common(round);
    total++;
}

/* Only the C library calls this function. */
static int callback(const void *left, const void *right)
{
    return *(const int *)left - *(const int *)right;
}

int main(int argc, char **argv)
{
    int keys[KEYS] = {argc, 0};

    (void)argv;
    for (unsigned round = 0; round < ROUNDS; round++)
        step(round);
    if (argc > 1)
        never(total);
    qsort(keys, KEYS, sizeof *keys, callback);
    printf("%u %d\n", total, keys[0]);
    return 0;
}
