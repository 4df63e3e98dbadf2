/* Sets the calling thread's scheduling policy and CPU affinity. */
#include "src/os/sched.h"

#include "pmu/base/alloc.h"
#include "pmu/base/cpuset.h"
#include "pmu/base/file.h"

#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The kernel's sched_attr, whose header clashes with libc's. */
struct scheduling {
    uint32_t size;
    uint32_t policy;
    uint64_t flags;
    int32_t nice;
    uint32_t priority;
    uint64_t slice_ns, deadline_ns, period_ns;
};

static _Thread_local struct scheduling original;

static bool get_scheduling(struct scheduling *found)
{
    return syscall(SYS_sched_getattr, 0, found, sizeof *found, 0) == 0;
}

static bool set_scheduling(struct scheduling wanted)
{
    return syscall(SYS_sched_setattr, 0, &wanted, 0) == 0;
}

bool sched_raise_priority(void)
{
    enum { SHORTEST_SLICE_NS = 100000 };

    /* A user who has chosen a policy, as with chrt, keeps it. */
    if (!get_scheduling(&original) || original.policy != SCHED_OTHER)
        return false;
    if (set_scheduling(
            (struct scheduling){.size = sizeof original, .policy = SCHED_FIFO, .priority = 1}))
        return true;

    struct scheduling wanted = original;
    wanted.slice_ns = SHORTEST_SLICE_NS;
    /* Before Linux 6.12, the slice is ignored without an error. */
    return set_scheduling(wanted) && get_scheduling(&wanted) &&
           wanted.slice_ns == SHORTEST_SLICE_NS;
}

void sched_restore_priority(void)
{
    if (original.size)
        set_scheduling(original);
}

static bool read_neighbours(int cpu, const char *list, struct cpuset *near)
{
    AUTO_FREE char *path = xasprintf("/sys/devices/system/cpu/cpu%d/%s", cpu, list);
    AUTO_FREE char *text = file_read_value(path);

    return text && cpuset_parse(text, near);
}

/*
 * Stays within the CPUs that auxcap was given, as by taskset. The main thread never changes its
 * affinity, so its mask still holds those CPUs.
 */
static struct cpuset allowed_cpus(void)
{
    struct cpuset allowed = {0};

    /* A cpu_set_t is a plain bitmap too. */
    sched_getaffinity(getpid(), sizeof allowed, (cpu_set_t *)&allowed);
    return allowed;
}

static void move_to(struct cpuset cpus)
{
    const struct cpuset allowed = allowed_cpus();

    cpuset_intersect(&cpus, &allowed);
    if (cpuset_count(&cpus))
        sched_setaffinity(0, sizeof cpus, (cpu_set_t *)&cpus);
}

static struct cpuset single_cpu_set(int cpu)
{
    struct cpuset set = {0};

    cpuset_add(&set, cpu);
    return set;
}

void sched_move_near(int cpu)
{
    const struct cpuset own = single_cpu_set(cpu);
    struct cpuset near;

    if (read_neighbours(cpu, "cache/index3/shared_cpu_list", &near) ||
        read_neighbours(cpu, "topology/package_cpus_list", &near)) {
        cpuset_remove(&near, &own);
        move_to(near);
    }
}

void sched_move_off(const struct cpuset *cpus)
{
    struct cpuset others = allowed_cpus();

    cpuset_remove(&others, cpus);
    move_to(others);
}

bool sched_may_use(int cpu)
{
    const struct cpuset allowed = allowed_cpus();

    return cpuset_has(&allowed, cpu);
}

void sched_move_onto(int cpu)
{
    move_to(single_cpu_set(cpu));
}
