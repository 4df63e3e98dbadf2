/* Words the end annotation. */
#include "src/report/summary/ending.h"

#include "pmu/base/text.h"

#include <inttypes.h>
#include <signal.h>

/* These have the same numbers on x86 and Arm, and so in every file. */
static char *signal_text(int32_t number)
{
#define NAMED(name) [name] = #name
    static const char *const names[] = {
        NAMED(SIGHUP),  NAMED(SIGINT),  NAMED(SIGQUIT), NAMED(SIGILL),  NAMED(SIGTRAP),
        NAMED(SIGABRT), NAMED(SIGBUS),  NAMED(SIGFPE),  NAMED(SIGKILL), NAMED(SIGUSR1),
        NAMED(SIGSEGV), NAMED(SIGUSR2), NAMED(SIGPIPE), NAMED(SIGALRM), NAMED(SIGTERM),
        NAMED(SIGXCPU), NAMED(SIGXFSZ), NAMED(SIGSYS),
    };
#undef NAMED

    return (uint32_t)number < COUNT_OF(names) && names[number]
               ? xasprintf("%s (%s)", names[number], strsignal(number))
               : xasprintf("signal %" PRId32, number);
}

static const char *limit_option(enum end_limit limit)
{
    return limit == LIMIT_DURATION    ? "--duration"
           : limit == LIMIT_SIZE      ? "--max-size"
           : limit == LIMIT_SNAPSHOTS ? "--max-snapshots"
                                      : NULL;
}

char *ending_text(const struct recording_end *end)
{
    AUTO_FREE char *signal = signal_text(end->signal);

    switch (end->reason) {
    case END_EXIT:
        return end->status < 0 ? xstrdup("The traced processes ended")
                               : xasprintf("The command exited with status %" PRId32, end->status);
    case END_SIGNAL:
        return xasprintf("The command died of %s", signal);
    case END_LIMIT:
        return xasprintf("The recording stopped at the limit of %s",
                         limit_option(end->limit) ?: "an option");
    case END_STOPPED:
        return end->signal ? xasprintf("The recording was stopped by %s", signal)
                           : xstrdup("The recording was stopped, or continued in the next file");
    case END_WRITE_ERROR:
        return xstrdup("The recording stopped at a write error");
    case END_KILLED:
        return xstrdup("The recorder did not store how the command ended");
    default:
        return NULL;
    }
}

void ending_json(const struct recording_end *end, int32_t tid, struct json *json)
{
    static const char *const reasons[] = {
        [END_EXIT] = "exit",       [END_SIGNAL] = "signal",           [END_LIMIT] = "limit",
        [END_STOPPED] = "stopped", [END_WRITE_ERROR] = "write_error", [END_KILLED] = "killed",
    };
    const char *limit = limit_option(end->limit);

    json_string(json, "reason", reasons[end->reason]);
    json_number_if(json, "status", end->status >= 0, (uint32_t)end->status);
    json_number_if(json, "signal", end->signal > 0, (uint32_t)end->signal);
    json_number_if(json, "tid", tid >= 0, (uint32_t)tid);
    json_string(json, "limit", limit);
    json_string(json, "error", end->error ? strerror(end->error) : NULL);
}
