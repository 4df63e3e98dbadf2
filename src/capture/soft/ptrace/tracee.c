/* Wraps ptrace(2) and waitid(2), and finds a traced process's new tasks in /proc. */
#include "src/capture/soft/ptrace/tracee.h"

#include "pmu/base/file.h"
#include "pmu/base/text.h"

#include <errno.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <sys/xattr.h>
#include <unistd.h>

long tracee_request(int request, pid_t tid, uint64_t address, uint64_t data)
{
    return syscall(SYS_ptrace, request, tid, address, data);
}

int tracee_wait(pid_t tid)
{
    siginfo_t info = {0};

    TEMP_FAILURE_RETRY(waitid(P_PID, (id_t)tid, &info, WEXITED | WNOWAIT | __WALL));
    return info.si_code == CLD_TRAPPED ? info.si_status : 0;
}

int tracee_signal_of(int status)
{
    return status < NSIG ? status : 0;
}

char *tracee_name(pid_t tid)
{
    return procfs_read(tid, "comm") ?: xstrdup("");
}

bool tracee_exec_grants_privileges(const char *path)
{
    struct stat status;

    if (geteuid() == 0 || stat(path, &status) != 0)
        return false;
    return status.st_mode & (S_ISUID | S_ISGID) ||
           getxattr(path, "security.capability", NULL, 0) > 0;
}

/* The text after the label, or "". The first line has the name, in which a newline is escaped. */
static const char *status_field(const char *status, const char *label)
{
    AUTO_FREE char *line_start = xasprintf("\n%s:", label);
    const char *found = status ? strstr(status, line_start) : NULL;

    return found ? found + strlen(line_start) : "";
}

uint64_t tracee_status_number(pid_t tid, const char *label)
{
    AUTO_FREE char *status = procfs_read(tid, "status");

    return strtoull(status_field(status, label), NULL, 10);
}

static struct thread_id match_child(pid_t parent, pid_t candidate, pid_t inner_id)
{
    AUTO_FREE char *status = procfs_read(candidate, "status");
    const pid_t pid = (pid_t)strtol(status_field(status, "Tgid"), NULL, 10);
    const char *ids = status_field(status, "NSpid");
    bool has_id = !*ids && candidate == inner_id;

    for (char *end; *ids == '\t'; ids = end)
        has_id |= strtol(ids, &end, 10) == inner_id;
    if (has_id && (pid == parent ||
                   (pid == candidate && strtol(status_field(status, "PPid"), NULL, 10) == parent)))
        return (struct thread_id){pid, candidate};
    return (struct thread_id){0};
}

struct thread_id tracee_find_child(struct thread_id parent, pid_t inner_id)
{
    struct thread_id child = match_child(parent.pid, inner_id, inner_id);

    /* The newest tasks usually have the highest IDs. */
    for (unsigned round = 0; !child.tid && round < 2; round++) {
        pid_list candidates = round ? procfs_processes() : procfs_threads(parent.pid);

        while (!child.tid && candidates.count)
            child = match_child(parent.pid, candidates.items[--candidates.count], inner_id);
        free(candidates.items);
    }
    return child;
}
