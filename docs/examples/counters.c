/* Two threads each update a counter of their own, but the counters share a cache line. */
#include <pthread.h>

enum { ROUNDS = 100000000 };

static _Alignas(64) struct {
    volatile long received;
    volatile long sent;
} totals;

static void *receiver(void *unused)
{
    for (int round = 0; round < ROUNDS; round++)
        totals.received++;
    return unused;
}

static void sender(void)
{
    for (int round = 0; round < ROUNDS; round++)
        totals.sent++;
}

int main(void)
{
    pthread_t thread;

    if (pthread_create(&thread, NULL, receiver, NULL))
        return 1;
    sender();
    return pthread_join(thread, NULL);
}
