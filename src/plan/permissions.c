#include "src/plan/permissions.h"

#include "pmu/base/file.h"
#include "pmu/base/number.h"
#include "src/os/privilege.h"
#include "src/os/perf_event.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

enum {
    PARANOID_ALLOWS_ALL = -1,
    PARANOID_ALLOWS_CPU_WIDE = 0,
    PARANOID_ALLOWS_KERNEL = 1,
    PARANOID_ALLOWS_USER = 2,
};

/* Patches, filters and security modules all have a say, so ask the kernel: 0 or an errno. */
static int probe_events(void)
{
    union event_attr attr = {.fields = {.type = PERF_TYPE_SOFTWARE,
                                        .size = ATTR_SIZE_WITHOUT_CONFIG3,
                                        .config = PERF_COUNT_SW_DUMMY,
                                        .disabled = 1,
                                        .exclude_kernel = 1}};
    const int fd = open_event(&attr, 0, -1, -1);

    if (fd < 0)
        return errno == EACCES || errno == EPERM || errno == ENOSYS ? errno : 0;
    close(fd);
    return 0;
}

static void set_lock_limits(struct access *access, const struct host *host)
{
    if (!host->known[HOST_MEMLOCK_LIMIT] || !host->known[HOST_MLOCK_KB] ||
        !host->known[HOST_ONLINE_CPUS] || !host->known[HOST_PAGE_SIZE])
        return;

    /* The kernel counts both in whole pages. */
    const uint64_t whole_pages = ~(host->page_size - 1);
    const uint64_t shared = (host->mlock_kb * KIB & whole_pages) * cpuset_count(&host->online);
    if (host->memlock_limit < NO_LOCK_LIMIT - shared) {
        access->own_lock_limit = host->memlock_limit & whole_pages;
        access->lock_limit = access->own_lock_limit + shared;
    }
}

struct access access_of(const struct host *host, bool is_this_machine)
{
    const struct privileges user = is_this_machine ? privileges_read() : (struct privileges){0};
    const int level = host->known[HOST_PARANOID] ? host->paranoid : PARANOID_ALLOWS_CPU_WIDE;
    const int expected_refusal = level > PARANOID_ALLOWS_USER ? EACCES : 0;
    const int refusal = is_this_machine ? probe_events() : expected_refusal;
    struct access access = {
        .certain = is_this_machine,
        .events = !refusal,
        .refusal = refusal,
        .kernel = level <= PARANOID_ALLOWS_KERNEL || user.perfmon,
        .cpu_wide = level <= PARANOID_ALLOWS_CPU_WIDE || user.perfmon,
        .probes = user.sys_admin && geteuid() == 0,
        .own_lock_limit = NO_LOCK_LIMIT,
        .lock_limit = NO_LOCK_LIMIT,
    };

    if (level > PARANOID_ALLOWS_ALL && !user.ipc_lock)
        set_lock_limits(&access, host);
    return access;
}

static bool has_system_call_filter(void)
{
    AUTO_FREE char *status = read_value("/proc/self/status");

    return status && strstr(status, "\nSeccomp:\t2");
}

char *access_explain_refusal(const struct access *access, const struct host *host)
{
    const bool has_sys_admin = access->certain && privileges_read().sys_admin;

    if (access->refusal == EACCES && host->paranoid > PARANOID_ALLOWS_USER && !has_sys_admin)
        return xasprintf(
            "perf events need CAP_SYS_ADMIN while kernel.perf_event_paranoid is %d; CAP_PERFMON is "
            "not enough. Run as root, or lower the level: sysctl kernel.perf_event_paranoid=2",
            host->paranoid);
    if (has_system_call_filter())
        return xstrdup("perf_event_open is blocked, and this process is under a system-call "
                       "filter, as in a container. Start the container with --cap-add PERFMON, or "
                       "allow the call in its seccomp profile");
    if (access->refusal == ENOSYS)
        return xstrdup("perf_event_open is blocked: this kernel does not have it. Use one with "
                       "CONFIG_PERF_EVENTS");
    return xstrdup("perf_event_open is blocked, though the paranoid level allows it and there is "
                   "no system-call filter. Look for a security module's refusal in the audit log");
}

void access_refuse(const struct access *access, struct problems *problems, struct place place,
                   const char *term, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    AUTO_FREE char *message = xvasprintf(format, arguments);
    va_end(arguments);
    if (access->certain)
        problem_error(problems, place, term, "%s", message);
    else
        problem_warning(problems, place, term, "%s", message);
}
