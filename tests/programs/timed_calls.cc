/*
 * Calls handle() in the ways that make calls hard to time. The argument chooses what happens:
 *
 *   abandon   calls end in an exception, longjmp() and a tail call; only the last call is slow
 *   stall     three threads wait in handle() for one lock
 */
#include <pthread.h>
#include <setjmp.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define NOT_INLINED extern "C" __attribute__((noipa))

enum action { RETURN, THROW, JUMP, TAIL_CALL, SLOW_TAIL_CALL, WAIT };
enum { SLOW_US = 1100000, WAITERS = 3 };

static jmp_buf landing;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t waiting;

NOT_INLINED void act(action what)
{
    if (what == THROW)
        throw what;
    if (what == JUMP)
        longjmp(landing, 1);
    if (what == WAIT) {
        pthread_barrier_wait(&waiting);
        pthread_mutex_lock(&lock);
        pthread_mutex_unlock(&lock);
    }
}

NOT_INLINED int finish(action what)
{
    return usleep(what == SLOW_TAIL_CALL ? SLOW_US : 0) + 1;
}

NOT_INLINED int handle(action what)
{
    act(what);
    return what == TAIL_CALL || what == SLOW_TAIL_CALL ? finish(what) : 1;
}

static void abandon()
{
    volatile int returned = 0, caught = 0;

    try {
        handle(THROW);
    } catch (action) {
        caught = caught + 1;
    }
    if (setjmp(landing) == 0)
        handle(JUMP);
    /* This returns in the frame of the abandoned calls, at an exit that has a probe. */
    finish(SLOW_TAIL_CALL);
    returned = handle(RETURN) + handle(TAIL_CALL) + handle(SLOW_TAIL_CALL);
    printf("%d caught, %d returned, thread %d\n", caught, returned, gettid());
}

static void *wait_in_handle(void *)
{
    printf("%d\n", gettid());
    handle(WAIT);
    return nullptr;
}

static void stall()
{
    pthread_t threads[WAITERS];

    pthread_barrier_init(&waiting, nullptr, WAITERS + 1);
    pthread_mutex_lock(&lock);
    for (pthread_t &thread : threads)
        pthread_create(&thread, nullptr, wait_in_handle, nullptr);
    pthread_barrier_wait(&waiting);
    usleep(SLOW_US);
    pthread_mutex_unlock(&lock);
    for (pthread_t thread : threads)
        pthread_join(thread, nullptr);
}

int main(int argc, char **argv)
{
    if (argc == 2 && strcmp(argv[1], "abandon") == 0)
        abandon();
    else if (argc == 2 && strcmp(argv[1], "stall") == 0)
        stall();
    else
        return 2;
    return 0;
}
