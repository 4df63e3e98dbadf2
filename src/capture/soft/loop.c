/*
 * The next request usually comes sooner than a CPU can sleep and wake, so the loop busy-waits
 * briefly. It does so for less and less long while that is of no use.
 */
#include "src/capture/soft/loop.h"

#include "src/capture/soft/ptrace/exec.h"
#include "src/capture/soft/requests.h"
#include "src/util/clock.h"

#include <sched.h>
#include <sys/eventfd.h>
#include <sys/param.h>

enum {
    SESSION_INTERVAL_NS = 3000000,
    LONGEST_SPIN_NS = 400000,
    SHORTEST_SPIN_NS = 20000,
};

/* Returns whether there was a request. */
static bool serve_spaces(struct tracer *tracer)
{
    bool has_served = false;

    /* Serving can remove address spaces. Any that this round passes over are left for the next. */
    for (size_t i = 0; i < tracer->spaces.count; i++) {
        struct address_space *space = tracer->spaces.items[i];
        struct control_page *control = space->cache.control;

        if (!requests_are_pending(space))
            continue;
        control->tracer_cpu = (uint32_t)sched_getcpu();
        tracer->shares_cpu = control->cpu == control->tracer_cpu;
        requests_serve(tracer, space);
        tracer->has_served = has_served = true;
    }
    return has_served;
}

static bool anticipate(const struct tracer *tracer)
{
    array_each (space, &tracer->spaces) {
        if (requests_anticipate(tracer, *space))
            return true;
    }
    return false;
}

/* Returns whether requests are still coming. */
static bool serve_for_a_while(struct tracer *tracer)
{
    const uint64_t start_ns = clock_monotonic_ns();
    uint64_t idle_since_ns = start_ns;

    for (;;) {
        const bool has_served = serve_spaces(tracer);
        const uint64_t now_ns = clock_monotonic_ns();

        if (has_served) {
            if (idle_since_ns != start_ns)
                tracer->spin_ns = MIN(tracer->spin_ns + SHORTEST_SPIN_NS, LONGEST_SPIN_NS);
            idle_since_ns = now_ns;
        }
        if (tracer->session_is_due || now_ns - start_ns >= SESSION_INTERVAL_NS)
            return true;
        if (tracer->shares_cpu)
            return false;
        if (now_ns - idle_since_ns >= tracer->spin_ns) {
            tracer->spin_ns = MAX(tracer->spin_ns / 2, SHORTEST_SPIN_NS);
            return false;
        }
        if (!anticipate(tracer))
            __builtin_ia32_pause();
    }
}

/* Returns the longest that the tracer may sleep. */
static int announce_sleep(const struct tracer *tracer, bool is_asleep, int limit_ms)
{
    array_each (space, &tracer->spaces) {
        __atomic_store_n(&(*space)->cache.control->tracer_is_asleep, is_asleep, __ATOMIC_SEQ_CST);
        if (requests_are_pending(*space))
            limit_ms = 0;
        if ((*space)->is_full)
            limit_ms = MIN(limit_ms, 1);
    }
    return limit_ms;
}

static void wait_for_events(struct tracer *tracer, int limit_ms)
{
    const size_t count = tracer->processes.count;
    const size_t total = count + 1 + soft_samples_ring_count(&tracer->samples);
    AUTO_FREE struct pollfd *fds = xcalloc(total, sizeof *fds);
    eventfd_t wakeups;

    for (size_t i = 0; i <= count; i++)
        fds[i] = (struct pollfd){i < count ? tracer->processes.items[i].pidfd : tracer->alarm,
                                 POLLIN, 0};
    soft_samples_set_pollfds(&tracer->samples, fds + count + 1);
    session_wait(tracer->session, fds, total,
                 limit_ms ? announce_sleep(tracer, true, limit_ms) : 0);
    announce_sleep(tracer, false, 0);

    if (fds[count].revents)
        eventfd_read(tracer->alarm, &wakeups);
    if (soft_samples_take_pollfds(&tracer->samples, fds + count + 1))
        soft_samples_drain(tracer);
    /* Ending a process moves the last process into its place. */
    for (size_t i = count; i-- > 0;) {
        if (fds[i].revents)
            tasks_end_process(tracer, tracer->processes.items[i].pid);
    }
}

void loop_run(struct tracer *tracer, int limit_ms)
{
    /* The session has just read the SIGCHLD of anything that is reaped here. */
    exec_reap(tracer);
    if (tracer->session->child->ended)
        return;
    wait_for_events(tracer, serve_for_a_while(tracer) ? 0 : limit_ms);
    serve_spaces(tracer);

    /* A thread that comes out of a full cache for a system call makes no request. */
    for (size_t i = 0; i < tracer->spaces.count; i++) {
        if (tracer->spaces.items[i]->is_full)
            requests_serve(tracer, tracer->spaces.items[i]);
    }
    tracer->session_is_due = false;
}
