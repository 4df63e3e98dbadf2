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

/* Where it is not mounted, this makes a mount that has no place and ends with its descriptor. */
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

/* Returns 0 or an errno. Opening the list in any other way than to append would empty it. */
static int tell_kernel(const struct probe_set *probes, const char *list, const char *line)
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

/* Removes this process's definitions, and those that a killed auxcap has left. */
static void remove_from(const struct probe_set *probes, const char *list)
{
    AUTO_FREE char *path = path_in(probes, list);
    AUTO_FREE char *text = read_file(path, 16 * MIB, NULL);

    for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
        const char *name = line + strcspn(line, ":");
        const char *digits = text_after(name, ":" GROUP_PREFIX);
        uint64_t owner;

        if (digits && scan_digits(&digits, 10, &owner) && *digits == '/' &&
            ((pid_t)owner == getpid() || process_has_ended((pid_t)owner))) {
            AUTO_FREE char *removal = xasprintf("-%.*s\n", (int)strcspn(name, " "), name);

            tell_kernel(probes, list, removal);
        }
    }
}

static void remove_all(const struct probe_set *probes)
{
    remove_from(probes, "uprobe_events");
    remove_from(probes, "kprobe_events");
}

/* Returns 0 or an errno. */
static int define(const struct probe_set *probes, const struct probe *probe, const char *name)
{
    const struct code_place *place = &probe->place;
    /* By descriptor, since the definition has no way to quote a path. */
    const int file = place->path ? open(place->path, O_PATH | O_CLOEXEC) : -1;
    AUTO_FREE char *where = place->path ? xasprintf("/proc/self/fd/%d:", file) : xstrdup("");
    AUTO_FREE char *line =
        xasprintf("%c:%s %s0x%" PRIx64 "\n", probe->action == PROBE_CALL_ENDS ? 'r' : 'p', name,
                  where, place->start);
    const int error = tell_kernel(probes, place->path ? "uprobe_events" : "kprobe_events", line);

    if (file >= 0)
        close(file);
    return error;
}

bool probe_define(struct probe_set *probes, struct planned_event *event, struct problems *problems)
{
    if (!probes->is_open) {
        probes->tracefs = open_tracefs();
        probes->is_open = probes->tracefs >= 0;
        if (!probes->is_open)
            return problem_error(
                problems, event->config.place, NULL,
                "a probe needs tracefs. Mount it: mount -t tracefs none /sys/kernel/tracing");
        remove_all(probes);
    }

    AUTO_FREE char *name =
        xasprintf(GROUP_PREFIX "%d/probe%d", (int)getpid(), (int)event->probe.action);
    const int error = define(probes, &event->probe, name);
    AUTO_FREE char *id_file = xasprintf("events/%s/id", name);
    AUTO_FREE char *path = path_in(probes, id_file);
    AUTO_FREE char *id_text = error ? NULL : read_value(path);
    uint64_t id;

    if (!id_text || !parse_number(id_text, &id))
        return problem_error(
            problems, event->config.place, NULL,
            "cannot put a probe on %s (%s). The kernel may lack CONFIG_%cPROBE_EVENTS, be "
            "locked down, or forbid that function: see tracefs's error_log",
            event->name, strerror(error ? error : ENOENT), event->probe.place.path ? 'U' : 'K');
    event->attr.fields.config = id;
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
