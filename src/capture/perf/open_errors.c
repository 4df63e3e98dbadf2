/* The causes and remedies for the errors of perf_event_open(2), its ioctls and mmap(2). */
#include "src/capture/perf/open_errors.h"

#include "pmu/base/number.h"
#include "pmu/base/text.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <time.h>

/* E2BIG means that the attr has a field that the kernel lacks. The last such field is the cause. */
static const char *too_big_cause(const struct planned_event *event)
{
    if (event->config.words[4])
        return "this kernel is too old for config4. Leave out the terms that use it";
    if (event->config.words[3])
        return "this kernel is too old for config3, which needs Linux 6.3. Leave out the terms "
               "that use it";
    if (event->config.aux_action || event->attr.fields.aux_sample_size)
        return "this kernel is too old for AUX sampling and for aux-action. Leave them out";
    return "a sample or the event's group would exceed the kernel's size limit. Use fewer sample "
           "fields, or a smaller group";
}

/* The plan has ruled out what sysfs and the settings show. These are the causes that remain. */
static const char *open_cause(const struct planned_event *event, int error)
{
    switch (error) {
    case EACCES:
        return "kernel.perf_event_paranoid allows this event, so a security module or a "
               "container's policy must have denied it. Look in the audit log";
    case EPERM:
    case ENOSYS:
        return "perf_event_open is blocked, usually by a container's system-call filter. Run the "
               "container with --cap-add PERFMON";
    case EBUSY:
        return "the PMU allows only one user at a time. Stop the other tracer, such as perf, gdb's "
               "\"record btrace\" or another auxcap";
    case ENOENT:
        return "this CPU does not have the event. See \"auxcap list\" for the events that exist";
    case ENODEV:
        return "the CPU has gone offline, or lacks the feature. Try again";
    case ESRCH:
        return "the command was killed before it could start";
    case EMFILE:
    case ENFILE:
        return "each event needs a file descriptor for each CPU and each attached thread. "
               "Raise the hard limit (ulimit -Hn), or use -a or --per-thread";
    case E2BIG:
        return too_big_cause(event);
    case EOVERFLOW:
        return "the depth of the call graph is above kernel.perf_event_max_stack. Lower the depth";
    case EINVAL:
    case EOPNOTSUPP:
        if (event->role == ROLE_TRACE && event->config.pmu->family->open_hint)
            return event->config.pmu->family->open_hint;
        return event->role == ROLE_SAMPLE
                   ? "the PMU cannot sample the event with these settings, and many PMUs can only "
                     "count. Try without modifiers, or count the event with \"perf stat\""
                   : "the driver refuses a setting for a reason that sysfs does not show. Try the "
                     "defaults, then add terms one by one";
    default:
        return "see perf_event_open(2)";
    }
}

/* A cause that depends on the event's group, its type or its task; or NULL. */
static const char *special_cause(const struct planned_event *event, pid_t tid, int error)
{
    const bool is_unsupported = error == EINVAL || error == EOPNOTSUPP;

    if (is_unsupported && event->config.aux_action)
        return "this kernel's driver cannot pause a trace. intel_pt supports pausing from Linux "
               "6.13";
    if (is_unsupported && event->attr.fields.aux_sample_size)
        return "this kernel cannot put trace in these samples. AUX sampling needs Linux 5.5, and a "
               "CPU event or a software event";
    if (is_unsupported && event->attr.fields.aux_output)
        return "this CPU cannot write PEBS records into the trace. The feature exists mainly on "
               "Atom cores from Tremont on. Leave aux-output out";
    if ((is_unsupported || error == EBUSY) && event->attr.fields.branch_sample_type)
        return "this CPU has no LBR call stacks, or cannot use LBR while Intel PT or BTS is in "
               "use. Use --call-graph fp";
    if (error == EINVAL && event->attr.fields.use_clockid &&
        event->attr.fields.type != PERF_TYPE_SOFTWARE &&
        event->attr.fields.clockid != CLOCK_MONOTONIC &&
        event->attr.fields.clockid != CLOCK_MONOTONIC_RAW)
        return "a hardware event can use only the clocks monotonic and monotonic_raw";
    if (error == EINVAL && event->group_position)
        return "the PMU cannot count all events of the group at once. Make the group smaller";
    if (event->attr.fields.type == PERF_TYPE_BREAKPOINT &&
        (is_unsupported || error == ENOSPC || error == ENOENT))
        return "no hardware breakpoint is free, or Linux is older than 5.13. Stop the debugger, or "
               "run as root, so that auxcap can use a uprobe instead";
    if (error == EACCES && tid > 0 && !event->attr.fields.enable_on_exec)
        return "tracing a task that has changed its user or disabled debugging needs CAP_PERFMON. "
               "A security module can also deny access. Run as root";
    return NULL;
}

bool open_error_report_filter(const struct plan *plan, int error, struct problems *problems)
{
    return problem_fail(problems, NULL,
                        "the kernel refuses the filter \"%s\" (%s). The filter's file must still "
                        "exist, and a range without a file must be in the kernel",
                        plan->filter_text, strerror(error));
}

bool open_error_report_event(const struct planned_event *event, pid_t tid, int cpu, int error,
                             struct problems *problems)
{
    AUTO_FREE char *where = cpu == NO_CPU ? xstrdup("") : xasprintf(" on CPU %d", cpu);

    return problem_error(problems, event->config.location, NULL, "cannot open %s%s (%s): %s",
                         event->name, where, strerror(error),
                         special_cause(event, tid, error) ?: open_cause(event, error));
}

bool open_error_report_mmap(const struct plan *plan, const struct planned_event *event, bool is_aux,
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
                          is_aux ? (plan->family->map_hint ?: "") : "");
    else
        cause = xstrdup("the PMU does not offer this kind of buffer");
    return problem_error(problems, event->config.location, key,
                         "cannot map a buffer of %s for %s (%s): %s", number_size_text(size).text,
                         event->name, strerror(error), cause);
}
