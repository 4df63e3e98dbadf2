#include "src/capture/perf/open_errors.h"

#include "pmu/base/number.h"
#include "pmu/base/text.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

/* The plan has ruled out what sysfs and the settings show. These are the causes that remain. */
static const char *open_cause(const struct planned_event *event, int error)
{
    switch (error) {
    case EACCES:
        return "kernel.perf_event_paranoid allows it, so a security module or a container's policy "
               "forbids it. Look in the audit log";
    case EPERM:
    case ENOSYS:
        return "perf_event_open is blocked, usually by a container's system-call filter. Run the "
               "container with --cap-add PERFMON";
    case EBUSY:
        return "the PMU takes one user at a time. Stop the other tracer, such as perf, gdb's "
               "\"record btrace\" or another auxcap";
    case ENOENT:
        return "this CPU does not have the event. See \"auxcap list\" for those it has";
    case ENODEV:
        return "the CPU has gone offline, or lacks the feature. Try again";
    case ESRCH:
        return "the command was killed before it could start";
    case EMFILE:
    case ENFILE:
        return "each event needs a descriptor for each CPU and each thread that is attached to. "
               "Raise the hard limit (ulimit -Hn), or use -a or --per-thread";
    case E2BIG:
        return "this kernel is too old for config3 and config4. Leave out the terms that use them";
    case EINVAL:
    case EOPNOTSUPP:
        if (event->role == ROLE_TRACE && event->config.pmu->family->open_hint)
            return event->config.pmu->family->open_hint;
        return event->role == ROLE_SAMPLE
                   ? "its PMU cannot sample it this way; many can only count. Try it without "
                     "modifiers, or count it with \"perf stat\""
                   : "the driver refuses a setting for a reason that sysfs does not show. Try the "
                     "defaults, then add terms one by one";
    default:
        return "see perf_event_open(2)";
    }
}

/* The causes that lie in how the event is tied to others, or to a task; or NULL. */
static const char *special_cause(const struct planned_event *event, pid_t tid, int error)
{
    const bool is_refused = error == EINVAL || error == EOPNOTSUPP;

    if (is_refused && event->config.aux_action)
        return "this kernel's driver cannot pause a trace. intel_pt can from Linux 6.13";
    if (is_refused && event->attr.fields.aux_sample_size)
        return "this kernel cannot put trace in these samples. That needs Linux 5.5, and an event "
               "of the CPU's or the kernel's own";
    if (event->attr.fields.type == PERF_TYPE_BREAKPOINT &&
        (is_refused || error == ENOSPC || error == ENOENT))
        return "no hardware breakpoint is free, or Linux is older than 5.13. Stop the debugger, or "
               "run as root for a probe";
    if (error == EACCES && tid > 0 && !event->attr.fields.enable_on_exec)
        return "a task that has changed its user or forbidden debugging needs CAP_PERFMON, and a "
               "security module can forbid it too. Run as root";
    return NULL;
}

bool explain_filter_failure(const struct plan *plan, int error, struct problems *problems)
{
    return fail(
        problems, NULL,
        "the kernel refuses the filter \"%s\" (%s). Its file must still be there, and a range "
        "without one must lie in the kernel",
        plan->filter_text, strerror(error));
}

bool explain_open_failure(const struct planned_event *event, pid_t tid, int cpu, int error,
                          struct problems *problems)
{
    AUTO_FREE char *where = cpu == NO_CPU ? xstrdup("") : xasprintf(" on CPU %d", cpu);

    return problem_error(problems, event->config.place, NULL, "cannot open %s%s (%s): %s",
                         event->name, where, strerror(error),
                         text_or(special_cause(event, tid, error), open_cause(event, error)));
}

bool explain_map_failure(const struct plan *plan, const struct planned_event *event, bool is_aux,
                         int error, struct problems *problems)
{
    const char *key = is_aux ? "aux_size" : "data_size";
    const uint64_t size = is_aux ? plan->buffers.aux_size : plan->buffers.data_size;
    AUTO_FREE char *cause = NULL;

    if (error == EPERM)
        cause = xasprintf("your other processes use part of the locked memory that is allowed "
                          "without CAP_IPC_LOCK. Lower %s, or raise the limit: ulimit -l %" PRIu64,
                          key, plan->buffers.locked / KIB);
    else if (error == ENOMEM)
        cause = xasprintf("the kernel cannot set up a buffer of that size. Lower %s. %s", key,
                          is_aux ? text_or(plan->family->map_hint, "") : "");
    else
        cause = xstrdup("the PMU does not offer this kind of buffer");
    return problem_error(problems, event->config.place, key,
                         "cannot map a buffer of %s for %s (%s): %s", size_text(size).text,
                         event->name, strerror(error), cause);
}
