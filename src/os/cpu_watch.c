/*
 * The kernel's uevents come at once, and tell of a CPU that was online only briefly. But there are
 * none for a suspend, or in some containers, so sysfs is compared too.
 */
#include "src/os/cpu_watch.h"

#include "pmu/base/file.h"
#include "pmu/base/number.h"
#include "pmu/base/text.h"

#include <linux/netlink.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

enum { KERNEL_UEVENT_GROUP = 1 };

/* The kernel makes this directory anew, with a new inode number, when the CPU comes online. */
static uint64_t read_instance(int cpu)
{
    AUTO_FREE char *path = xasprintf("/sys/devices/system/cpu/cpu%d/topology", cpu);
    struct stat status;

    return stat(path, &status) == 0 ? status.st_ino : 0;
}

static uint64_t *instance_of(struct cpu_watch *watch, int cpu)
{
    return array_at(&watch->instances, (size_t)cpu);
}

void cpu_watch_open(struct cpu_watch *watch, const struct cpuset *online)
{
    const struct sockaddr_nl address = {.nl_family = AF_NETLINK, .nl_groups = KERNEL_UEVENT_GROUP};

    *watch =
        (struct cpu_watch){.uevents = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK,
                                             NETLINK_KOBJECT_UEVENT)};
    if (watch->uevents >= 0)
        (void)!bind(watch->uevents, (const struct sockaddr *)&address, sizeof address);
    cpuset_each (cpu, online)
        *instance_of(watch, cpu) = read_instance(cpu);
}

void cpu_watch_close(struct cpu_watch *watch)
{
    if (watch->uevents >= 0)
        close(watch->uevents);
    free(watch->instances.items);
}

static struct cpuset read_uevents(const struct cpu_watch *watch)
{
    struct cpuset named = {0};
    char message[64] = "";

    while (watch->uevents >= 0 && recv(watch->uevents, message, sizeof message - 1, 0) > 0) {
        const char *digits = startswith(message, "online@/devices/system/cpu/cpu");
        uint64_t cpu;

        if (digits && number_parse(digits, &cpu) && cpu < CPU_LIMIT)
            cpuset_add(&named, (int)cpu);
    }
    return named;
}

struct cpuset cpu_watch_take(struct cpu_watch *watch)
{
    struct cpuset candidates = read_uevents(watch), online, arrived = {0};
    const struct cpuset named = candidates;
    AUTO_FREE char *text = file_read_value("/sys/devices/system/cpu/online");

    if (text && cpuset_parse(text, &online))
        cpuset_unite(&candidates, &online);
    cpuset_each (cpu, &candidates) {
        const uint64_t instance = read_instance(cpu);

        if (instance ? instance != *instance_of(watch, cpu) : cpuset_has(&named, cpu))
            cpuset_add(&arrived, cpu);
        *instance_of(watch, cpu) = instance;
    }
    return arrived;
}
