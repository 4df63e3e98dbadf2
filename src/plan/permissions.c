/* Derives the user's permissions from the sysctls, the capabilities and a trial event. */
#include "src/plan/permissions.h"

#include "pmu/base/file.h"
#include "pmu/base/number.h"
#include "src/os/perf_event.h"
#include "src/os/privilege.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    PARANOID_ALLOWS_ALL = -1,
    PARANOID_ALLOWS_CPU_WIDE = 0,
    PARANOID_ALLOWS_KERNEL = 1,
    PARANOID_ALLOWS_USER = 2,
};

/*
 * Distribution patches, seccomp and LSMs can all deny perf_event_open, so try the call. Returns 0
 * or an errno.
 */
static int try_dummy_event(void)
{
    const union event_attr attr = {
        .fields = {.type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_DUMMY, .exclude_kernel = 1}};
    const int error = perf_event_try(attr, 0, -1);

    return error == EACCES || error == EPERM || error == ENOSYS ? error : 0;
}

static void set_lock_limits(struct permissions *permissions, const struct host *host)
{
    if (!host->known[HOST_MEMLOCK_LIMIT] || !host->known[HOST_MLOCK_KB] ||
        !host->known[HOST_ONLINE_CPUS] || !host->known[HOST_PAGE_SIZE])
        return;

    /* The kernel counts both limits in whole pages. */
    const uint64_t whole_pages = ~(host->page_size - 1);
    const uint64_t shared = (host->mlock_kb * KIB & whole_pages) * cpuset_count(&host->online);
    if (host->memlock_limit < NO_LOCK_LIMIT - shared) {
        permissions->own_lock_limit = host->memlock_limit & whole_pages;
        permissions->lock_limit = permissions->own_lock_limit + shared;
    }
}

/*
 * Perf events ignore capabilities in any user namespace but the first, as in a rootless container.
 */
static struct privileges privileges_for_perf(bool is_this_machine)
{
    const uint32_t init_user_ns_inode = 0xeffffffd;
    struct stat status;

    if (!is_this_machine ||
        (stat("/proc/self/ns/user", &status) == 0 && status.st_ino != init_user_ns_inode))
        return (struct privileges){0};
    return privileges_read();
}

struct permissions permissions_read(const struct host *host, bool is_this_machine)
{
    const struct privileges user = privileges_for_perf(is_this_machine);
    const int level = host->known[HOST_PARANOID] ? host->paranoid : PARANOID_ALLOWS_CPU_WIDE;
    const int expected_error = level > PARANOID_ALLOWS_USER ? EACCES : 0;
    const int open_error = is_this_machine ? try_dummy_event() : expected_error;
    struct permissions permissions = {
        .is_this_machine = is_this_machine,
        .events = !open_error,
        .open_error = open_error,
        .kernel = level <= PARANOID_ALLOWS_KERNEL || user.perfmon,
        .cpu_wide = level <= PARANOID_ALLOWS_CPU_WIDE || user.perfmon,
        .probes = user.sys_admin && geteuid() == 0,
        .own_lock_limit = NO_LOCK_LIMIT,
        .lock_limit = NO_LOCK_LIMIT,
    };

    if (level > PARANOID_ALLOWS_ALL && !user.ipc_lock)
        set_lock_limits(&permissions, host);
    return permissions;
}

static bool has_seccomp_filter(void)
{
    AUTO_FREE char *status = file_read_value("/proc/self/status");

    return status && strstr(status, "\nSeccomp:\t2");
}

char *permissions_explain_denial(const struct permissions *permissions, const struct host *host)
{
    const bool has_sys_admin = privileges_for_perf(permissions->is_this_machine).sys_admin;

    if (permissions->open_error == EACCES && host->paranoid > PARANOID_ALLOWS_USER &&
        !has_sys_admin)
        return xasprintf(
            "perf events need CAP_SYS_ADMIN while kernel.perf_event_paranoid is %d; CAP_PERFMON is "
            "not enough. Run as root, or run: sysctl kernel.perf_event_paranoid=2",
            host->paranoid);
    if (has_seccomp_filter())
        return xstrdup("perf_event_open is blocked, and this process is under a system-call "
                       "filter, as in a container. Start the container with --cap-add PERFMON, or "
                       "allow the call in its seccomp profile");
    if (permissions->open_error == ENOSYS)
        return xstrdup("perf_event_open is blocked, because this kernel does not have the system "
                       "call. Use a kernel with CONFIG_PERF_EVENTS");
    return xstrdup(
        "perf_event_open is blocked, although kernel.perf_event_paranoid allows it and there is "
        "no system-call filter. Look for a security module's refusal in the audit log");
}

void permissions_deny(const struct permissions *permissions, struct problems *problems,
                      struct source_location location, const char *term, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    AUTO_FREE char *message = xvasprintf(format, arguments);
    va_end(arguments);
    if (permissions->is_this_machine)
        problem_error(problems, location, term, "%s", message);
    else
        problem_warning(problems, location, term, "%s", message);
}
