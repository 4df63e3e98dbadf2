/* Reads, raises and drops capabilities with libcap. */
#include "src/os/privilege.h"

#include "pmu/base/alloc.h"

#include <errno.h>
#include <stdint.h>
#include <sys/capability.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#ifndef CAP_PERFMON
#define CAP_PERFMON 38 /* Linux 5.8 */
#endif

static const cap_value_t useful[] = {CAP_PERFMON, CAP_SYS_ADMIN, CAP_IPC_LOCK, CAP_SYSLOG};

static bool is_permitted(cap_t capabilities, cap_value_t capability)
{
    cap_flag_value_t value;

    return capabilities && cap_get_flag(capabilities, capability, CAP_PERMITTED, &value) == 0 &&
           value == CAP_SET;
}

static bool in_initial_user_namespace(void)
{
    const uint32_t initial_namespace_inode = 0xeffffffd;
    struct stat status;

    return stat("/proc/self/ns/user", &status) != 0 || status.st_ino == initial_namespace_inode;
}

struct privileges privileges_read(void)
{
    cap_t capabilities = in_initial_user_namespace() ? cap_get_proc() : NULL;
    const bool sys_admin = is_permitted(capabilities, CAP_SYS_ADMIN);
    const struct privileges privileges = {
        .perfmon = sys_admin || is_permitted(capabilities, CAP_PERFMON),
        .sys_admin = sys_admin,
        .ipc_lock = is_permitted(capabilities, CAP_IPC_LOCK),
    };

    cap_free(capabilities);
    return privileges;
}

static void set_effective(bool raised)
{
    const int error = errno;
    cap_t capabilities = geteuid() != 0 ? cap_get_proc() : NULL;

    if (capabilities) {
        cap_clear_flag(capabilities, CAP_EFFECTIVE);
        for (size_t i = 0; raised && i < COUNT_OF(useful); i++) {
            if (is_permitted(capabilities, useful[i]))
                cap_set_flag(capabilities, CAP_EFFECTIVE, 1, &useful[i], CAP_SET);
        }
        /* A failure here makes the privileged call fail, and that error is reported. */
        cap_set_proc(capabilities);
        cap_free(capabilities);
    }
    errno = error;
}

void privileges_raise(void)
{
    set_effective(true);
}

void privileges_lower(void)
{
    set_effective(false);
}

FILE *privileges_fopen(const char *path)
{
    privileges_raise();

    FILE *file = fopen(path, "re");
    privileges_lower();
    return file;
}

bool privileges_drop(void)
{
    if (geteuid() == 0)
        return true;

    /* An empty set also clears the ambient capabilities, which exec would pass on. */
    cap_t none = cap_init();
    const bool dropped = none && cap_set_proc(none) == 0;
    cap_free(none);

    /*
     * File capabilities made this process undumpable, and perf_event_open(2) refuses such a target.
     */
    return dropped && prctl(PR_SET_DUMPABLE, 1) == 0;
}
