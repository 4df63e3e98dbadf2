// Usage: stacks CASE. Leaves functions in each way that can confuse a call stack, 100 times.
#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <ucontext.h>

#define KEEP __attribute__((noipa))

static volatile int counter;
static sigjmp_buf landing;

extern "C" {
KEEP void marker()
{
    counter++;
}

KEEP void thrower(int depth)
{
    if (!depth)
        throw 1;
    thrower(depth - 1);
    counter++;
}
KEEP void catcher()
{
    try {
        thrower(3);
    } catch (int) {
        counter++;
    }
    marker();
    counter++;
}

KEEP void leap()
{
    siglongjmp(landing, 1);
}
KEEP void before_leap()
{
    leap();
    counter++;
}
KEEP void jumper()
{
    if (!sigsetjmp(landing, 1))
        before_leap();
    marker();
    counter++;
}

KEEP void evaluate(int depth)
{
    if (depth == 3)
        throw 1;
    if (depth)
        evaluate(depth + 1);
    for (int i = 0; !depth && i < 2; i++) {
        try {
            evaluate(1);
        } catch (int) {
            counter++;
        }
    }
    marker();
    counter++;
}
KEEP void interpreter() { evaluate(0); counter++; }

KEEP void parse(int depth)
{
    if (depth == 3)
        leap();
    if (depth || !sigsetjmp(landing, 0))
        parse(depth + 1);
    marker();
    counter++;
}
KEEP void parser() { parse(0); counter++; }

KEEP void interpret(int depth)
{
    static void *const labels[] = {&&call, &&end};

    if (!depth && sigsetjmp(landing, 0))
        return;
    goto *labels[depth == 2];
call:
    interpret(depth + 1);
    counter++;
    return;
end:
    marker();
    counter++;
}
KEEP void threaded() { interpret(0); counter++; }

static ucontext_t scheduler_context, coroutine_context;
KEEP void coroutine()
{
    for (;;)
        swapcontext(&coroutine_context, &scheduler_context);
}
KEEP void resume() { swapcontext(&scheduler_context, &coroutine_context); counter++; }
KEEP void scheduler()
{
    static char stack[64 * 1024];

    getcontext(&coroutine_context);
    coroutine_context.uc_stack = {stack, 0, sizeof stack};
    makecontext(&coroutine_context, coroutine, 0);
    resume();
    marker();
    resume();
    counter++;
}

KEEP void tail_second()
{
    marker();
    counter++;
}
KEEP void tail_first()
{
    counter++;
    tail_second();
}

KEEP void link4() { counter++; tail_first(); }
KEEP void link3() { counter++; link4(); }
KEEP void link2() { counter++; link3(); }
KEEP void chain() { counter++; link2(); }

KEEP void pong(int count);
KEEP void ping(int count)
{
    if (count)
        pong(count - 1);
}
KEEP void pong(int count)
{
    ping(count);
}
KEEP void rally()
{
    ping(50);
    marker();
    counter++;
}

KEEP void library()
{
    free(strdup(counter ? "a" : "b"));
    counter += (int)getenv("A")[0];
    marker();
    counter++;
}

KEEP void handler(int)
{
    marker();
    counter++;
}
KEEP void signaller()
{
    signal(SIGUSR1, handler);
    raise(SIGUSR1);
    counter++;
}

KEEP void leaping_handler(int)
{
    leap();
}
KEEP void faulter()
{
    signal(SIGSEGV, leaping_handler);
    if (!sigsetjmp(landing, 1))
        *(volatile int *)8 = 0;
    marker();
    counter++;
}

KEEP void recursive(int depth)
{
    if (depth)
        recursive(depth - 1);
    else
        marker();
    counter++;
}
KEEP void recursion()
{
    recursive(9);
    counter++;
}

KEEP __attribute__((cold)) void rare() { counter++; }
KEEP void nested(int depth);
KEEP void detour(int depth) { nested(depth); counter++; }
KEEP void nested(int depth)
{
    /* Both branches go to the cold part, the second into its middle. */
    if (depth == 2) { rare(); detour(1); counter++; }
    if (depth == 1) { rare(); counter += 2; rare(); }
    marker();
    counter++;
}
KEEP void chilly() { nested(2); counter++; }

KEEP void clock_reader()
{
    timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    marker();
    counter++;
}

KEEP void deep(int depth)
{
    if (depth)
        deep(depth - 1);
    counter++;
}
KEEP void abyss()
{
    if (counter < 9)
        deep(30000);
    marker();
    counter++;
}
}

namespace app
{
struct Server {
    KEEP void handle(int)
    {
        marker();
        counter++;
    }
    KEEP void handle(const char *)
    {
        marker();
        counter++;
    }
};
} // namespace app

KEEP static void overloads()
{
    app::Server server;
    server.handle(1);
    server.handle("a");
    counter++;
}

int main(int, char **argv)
{
    static const struct {
        const char *name;
        void (*run)();
    } cases[] = {
        {"catcher", catcher}, {"jumper", jumper},       {"tail_first", tail_first},
        {"rally", rally},     {"library", library},     {"signaller", signaller},
        {"faulter", faulter}, {"recursion", recursion}, {"clock_reader", clock_reader},
        {"abyss", abyss}, {"chilly", chilly},     {"overloads", overloads},
        {"interpreter", interpreter}, {"parser", parser}, {"scheduler", scheduler}, {"chain", chain},
        {"threaded", threaded},
    };

    setenv("A", "a", 1);
    for (const auto &each : cases) {
        for (int i = 0; i < 100 && !strcmp(each.name, argv[1]); i++)
            each.run();
    }
}
