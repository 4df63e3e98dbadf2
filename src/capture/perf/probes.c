/* Adds and removes auxcap's lines in tracefs's uprobe_events and kprobe_events. */
#include "src/capture/perf/probes.h"

#include "pmu/base/file.h"
#include "pmu/base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/mount.h>
#include <sys/syscall.h>
#include <unistd.h>

#define GROUP_PREFIX "auxcap_"

/* If tracefs is not mounted, this creates a detached mount that ends with its descriptor. */
static int open_tracefs(void)
{
    if (access("/sys/kernel/tracing/events", F_OK) == 0)
        return open("/sys/kernel/tracing", O_PATH | O_CLOEXEC);

    const int context = (int)syscall(SYS_fsopen, "tracefs", FSOPEN_CLOEXEC);
    long mount = -1;

    if (context < 0)
        return -1;
    if (syscall(SYS_fsconfig, context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) == 0)
        mount = syscall(SYS_fsmount, context, FSMOUNT_CLOEXEC, 0);
    close(context);
    return (int)mount;
}

/* Returns 0 or an errno. O_APPEND leaves the definitions that are already in the list intact. */
static int append_definition(const struct probe_set *probes, const char *list, const char *line)
{
    const int fd = openat(probes->tracefs, list, O_WRONLY | O_APPEND | O_CLOEXEC);
    const int error = fd < 0 || write(fd, line, strlen(line)) < 0 ? errno : 0;

    if (fd >= 0)
        close(fd);
    return error;
}

static char *path_in(const struct probe_set *probes, const char *path)
{
    return xasprintf("/proc/self/fd/%d/%s", probes->tracefs, path);
}

/* A killed auxcap's pid may have gone to another program since. */
static bool is_stale(pid_t owner)
{
    AUTO_FREE char *own_name = procfs_read(getpid(), "comm");
    AUTO_FREE char *name = procfs_read(owner, "comm");

    return owner == getpid() || procfs_process_has_ended(owner) ||
           (name && own_name && !streq(name, own_name) && !streq(name, "auxcap"));
}

/* Removes this process's definitions, and those that a killed auxcap has left. */
static void remove_from(const struct probe_set *probes, const char *list)
{
    AUTO_FREE char *path = path_in(probes, list);
    AUTO_FREE char *text = file_read(path, 16 * MIB, NULL);

    for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
        const char *name = line + strcspn(line, ":");
        const char *digits = startswith(name, ":" GROUP_PREFIX);
        uint64_t owner;

        if (digits && number_scan_digits(&digits, 10, &owner) && *digits == '/' &&
            is_stale((pid_t)owner)) {
            AUTO_FREE char *removal = xasprintf("-%.*s\n", (int)strcspn(name, " "), name);

            append_definition(probes, list, removal);
        }
    }
}

static void remove_all(const struct probe_set *probes)
{
    remove_from(probes, "uprobe_events");
    remove_from(probes, "kprobe_events");
}

/* Returns 0 or an errno. A second definition of one name adds a place to the same tracepoint. */
static int define(const struct probe_set *probes, const struct probe *probe, const char *name,
                  uint64_t offset)
{
    const char *path = probe->code.path;
    /* The file is named by descriptor, because a definition cannot quote a path. */
    const int file = path ? open(path, O_PATH | O_CLOEXEC) : -1;
    AUTO_FREE char *where = path ? xasprintf("/proc/self/fd/%d:", file) : xstrdup("");
    AUTO_FREE char *line = xasprintf("%c:%s %s0x%" PRIx64 "\n", probe->is_return_probe ? 'r' : 'p',
                                     name, where, offset);
    const int error = append_definition(probes, path ? "uprobe_events" : "kprobe_events", line);

    if (file >= 0)
        close(file);
    return error;
}

static bool open_set(struct probe_set *probes)
{
    if (!probes->is_open)
        probes->tracefs = open_tracefs();
    probes->is_open = probes->tracefs >= 0;
    return probes->is_open;
}

bool probes_find_tracepoint(struct probe_set *probes, const char *name, uint64_t *id)
{
    if (!open_set(probes))
        return false;

    AUTO_FREE char *id_file = xasprintf("events/%s/id", name);
    AUTO_FREE char *path = path_in(probes, id_file);
    AUTO_FREE char *text = file_read_value(path);
    return text && number_parse(text, id);
}

bool probes_define(struct probe_set *probes, const struct planned_event *event,
                   struct problems *problems)
{
    if (!open_set(probes))
        return problem_error(
            problems, event->config.location, NULL,
            "a probe needs tracefs. Mount it: mount -t tracefs none /sys/kernel/tracing");

    AUTO_FREE char *name =
        xasprintf(GROUP_PREFIX "%d/probe%d", (int)getpid(), (int)event->probe.action);
    int error = define(probes, &event->probe, name, event->probe.code.start);

    array_each (offset, &event->probe.more_offsets)
        error = error ?: define(probes, &event->probe, name, *offset);
    if (error ||
        !probes_find_tracepoint(probes, name, &probes->tracepoint_ids[event->probe.action]))
        return problem_error(
            problems, event->config.location, NULL,
            "cannot put a probe on %s (%s). The kernel may lack CONFIG_%cPROBE_EVENTS, be "
            "locked down, or forbid that function: see tracefs's error_log",
            event->name, strerror(error ? error : ENOENT), event->probe.code.path ? 'U' : 'K');
    return true;
}

void probes_remove(struct probe_set *probes)
{
    if (probes->is_open) {
        remove_all(probes);
        close(probes->tracefs);
    }
    probes->is_open = false;
}

void probes_remove_stale(void)
{
    struct probe_set probes = {0};

    open_set(&probes);
    probes_remove(&probes);
}
