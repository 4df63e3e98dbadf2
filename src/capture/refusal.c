#include "src/capture/refusal.h"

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
        return "each event needs a descriptor on each CPU. Raise the hard limit (ulimit -Hn), or "
               "use "
               "--per-thread";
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

bool explain_open_failure(const struct planned_event *event, int cpu, int error,
                          struct problems *problems)
{
    AUTO_FREE char *where = cpu == NO_CPU ? xstrdup("") : xasprintf(" on CPU %d", cpu);

    return problem_error(problems, event->config.place, NULL, "cannot open %s%s (%s): %s",
                         event->name, where, strerror(error), open_cause(event, error));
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
