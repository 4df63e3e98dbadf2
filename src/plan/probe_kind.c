/*
 * A hardware breakpoint needs no privilege and leaves the code as it is, whereas perf cannot decode
 * through a uprobe's page. But breakpoints are few, and each belongs to one address space.
 */
#include "src/plan/probe_kind.h"

#include "pmu/base/text.h"
#include "src/os/find_command.h"
#include "src/symbols/dso.h"

#include <linux/hw_breakpoint.h>
#include <unistd.h>

/* x86 has four breakpoints, and most Arm cores have six. */
enum { USUAL_BREAKPOINTS = 4, BREAKPOINT_LIMIT = 16 };

/* Sets as many breakpoints as are wanted on auxcap itself. Returns how many it could set. */
static size_t count_breakpoints(const struct permissions *permissions, size_t wanted)
{
    const union event_attr attr = {.fields = {.type = PERF_TYPE_BREAKPOINT,
                                              .size = ATTR_SIZE_WITHOUT_CONFIG3,
                                              .bp_type = HW_BREAKPOINT_X,
                                              .bp_addr = (uintptr_t)count_breakpoints,
                                              .bp_len = sizeof(long),
                                              .disabled = 1,
                                              .exclude_kernel = 1,
                                              .exclude_hv = 1,
                                              .remove_on_exec = 1}};
    int fds[BREAKPOINT_LIMIT];
    size_t count = 0;

    if (!permissions->is_this_machine || !permissions->events)
        return USUAL_BREAKPOINTS;
    while (count < wanted && count < BREAKPOINT_LIMIT &&
           (fds[count] = perf_event_open_attr(&attr, 0, -1, -1)) >= 0)
        count++;
    for (size_t i = 0; i < count; i++)
        close(fds[i]);
    return count;
}

static bool is_the_command(const struct planner *planner, const char *path)
{
    AUTO_FREE char *command = find_command(planner->request->command);
    AUTO_FREE char *program = command ? realpath(command, NULL) : NULL;

    return !program || streq(program, path);
}

/* Returns why no breakpoint can stand at the site, or NULL. */
static const char *why_root_is_needed(const struct planner *planner, const struct probe *probe)
{
    const enum target_kind target = planner->plan->target.kind;

    if (!probe->code.path || target == TARGET_ALL_TASKS)
        return "a probe in the kernel or for all tasks needs root. Run as root, or name a "
               "program's function and its tasks";
    if (probe->is_return_probe)
        return "this build times a call with a probe on its return, and that needs root. Run as "
               "root, or leave slower_than out";
    if (target == TARGET_COMMAND && planner->request->command &&
        !is_the_command(planner, probe->code.path))
        return "a probe outside the command's own file needs root. Run as root, or attach with "
               "--pid after the library is loaded";
    return NULL;
}

static bool can_start_programs(const char *path)
{
    static const char *const functions[] = {"execl",   "execle",       "execlp",          "execv",
                                            "execve",  "execveat",     "execvp",          "execvpe",
                                            "fexecve", "posix_spawn",  "posix_spawnp",    "popen",
                                            "system",  "syscall.Exec", "syscall.forkExec"};
    const char *error;
    struct dso *dso = dso_open(path, NULL, NULL, &error);
    bool found = !dso;

    for (size_t i = 0; !found && i < COUNT_OF(functions); i++)
        found = dso_has_or_imports(dso, functions[i]);
    dso_close(dso);
    return found;
}

/* A breakpoint would miss the calls after an exec of the same program, or in a reloaded library. */
static bool stays_at_one_address(const struct planner *planner, const char *path)
{
    array_each (id, &planner->plan->target.ids) {
        AUTO_FREE char *link = xasprintf("/proc/%d/exe", (int)*id);
        AUTO_FREE char *program = realpath(link, NULL);

        if (!program || !streq(program, path))
            return false;
    }
    return !can_start_programs(path);
}

static bool breakpoints_will_do(const struct planner *planner, const probe_site_list *sites)
{
    array_each (site, sites) {
        const bool is_in_checked_file =
            site > sites->items && site->probe.code.path == site[-1].probe.code.path;

        if (why_root_is_needed(planner, &site->probe) ||
            (!is_in_checked_file && !stays_at_one_address(planner, site->probe.code.path)))
            return false;
    }
    return count_breakpoints(&planner->plan->permissions, sites->count) >= sites->count;
}

static void check_breakpoints(const struct planner *planner, const probe_site_list *sites)
{
    const struct permissions *permissions = &planner->plan->permissions;
    const size_t available = count_breakpoints(permissions, sites->count);

    array_each (site, sites) {
        const char *reason = why_root_is_needed(planner, &site->probe);

        if (reason) {
            permissions_deny(permissions, planner->problems, site->location, site->key, "%s",
                             reason);
            return;
        }
    }
    /* If there is no breakpoint at all, the error of perf_event_open() says why. */
    if (available && available < sites->count)
        permissions_deny(permissions, planner->problems, sites->items[0].location,
                         sites->items[0].key,
                         "the entries and exits need %zu hardware breakpoints, and there are %zu. "
                         "Run as root, or name a function that has fewer returns",
                         sites->count, available);
}

bool probe_kind_is_breakpoint(const struct planner *planner, const probe_site_list *sites)
{
    if (planner->plan->permissions.probes)
        return breakpoints_will_do(planner, sites);
    check_breakpoints(planner, sites);
    return true;
}
