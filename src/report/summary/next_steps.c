/* Chooses the next commands by what the file holds. */
#include "src/report/summary/next_steps.h"

#include "pmu/base/text.h"
#include "src/report/flow/trigger_function.h"
#include "src/trace/operations.h"
#include "src/util/shell_quote.h"

#include <inttypes.h>
#include <sys/param.h>
#include <unistd.h>

/* `repair` would refuse to write to its input, and would move any other file aside. */
static char *repair_command(const struct recording *recording)
{
    AUTO_FREE char *path = shell_quote_path(recording->input.path);
    AUTO_FREE char *output = xstrdup("repaired.data");

    for (unsigned number = 2; access(output, F_OK) == 0; number++) {
        free(output);
        output = xasprintf("repaired-%u.data", number);
    }
    return xasprintf("auxcap repair %s -o %s", path, output);
}

static char *perf_command(const struct recording *recording)
{
    return recording_perf_command(recording, recording->input.path, recording->input.archived_code);
}

static char *decode_command(const struct recording *recording, const struct summary_stats *stats,
                            const struct verdict *verdict, const char *path)
{
    const struct decoder *decoder = recording->decoder;
    const struct packet_roles roles = decoder ? decoder->stats.roles : (struct packet_roles){0};

    if (recording->options.raw)
        return xasprintf("auxcap dump --raw %s %s", recording->options.raw->name, path);
    if (recording->session_error || recording->error)
        return xasprintf("perf report -D -i %s", path);
    if (!recording->index.aux_bytes)
        return xasprintf("auxcap summary -v %s", path);
    if (!decoder || !decoder->exports.perf_command || verdict->kind == VERDICT_EMPTY ||
        (roles.branch && !summary_stats_count(recording, stats, roles.branch)))
        return xasprintf("auxcap dump %s", path);
    return perf_command(recording);
}

/* The options that select the slow call. The caller frees the text. */
static char *slow_call_options(const struct slow_call *slow)
{
    enum { NANOSECONDS = 1000000000 };
    const struct stored_trigger *trigger = slow->trigger;
    const bool is_resumed = slow->call.is_resumed; /* so it may have run on several threads */
    const uint64_t start = stored_trigger_start(trigger);
    const uint64_t from = is_resumed ? MIN(start, slow->call.start) : slow->call.start,
                   to = slow->call.end + 1;
    AUTO_FREE char *name = trigger_function_name(trigger);
    AUTO_FREE char *function = shell_quote_path(name);
    char *text = is_resumed ? xasprintf("--function %s", function)
                            : xasprintf("--tid %" PRId32 " --function %s", trigger->tid, function);

    if (from)
        text_append(&text, " --time %" PRIu64 ".%09" PRIu64 ",%" PRIu64 ".%09" PRIu64,
                    from / NANOSECONDS, from % NANOSECONDS, to / NANOSECONDS, to % NANOSECONDS);
    return text;
}

static void add_flow_commands(string_list *commands, const struct explanation *explanation,
                              const char *path)
{
    const struct slow_call *slowest = explanation->slow_calls.items;

    if (explanation->crash.has_thread && explanation->crash.tid >= 0) {
        *array_push(commands) =
            xasprintf("auxcap calls --tid %" PRId32 " --last 40 %s", explanation->crash.tid, path);
    } else if (slowest && slowest->call.number && slowest->trigger->tid >= 0) {
        AUTO_FREE char *options = slow_call_options(slowest);

        *array_push(commands) = xasprintf("auxcap report --tree %s %s", options, path);
    } else {
        *array_push(commands) = xasprintf("auxcap report %s", path);
        *array_push(commands) = xasprintf("auxcap calls %s", path);
    }
    *array_push(commands) = xasprintf("auxcap convert --to perfetto -o timeline.pftrace %s", path);
}

/* Adds auxcap's commands for the file's flow, records of operations or samples, if it has any. */
static void add_reports(string_list *commands, const struct summary *summary, const char *path)
{
    const struct recording *recording = summary->recording;

    if (summary->explanation.profile.sum.instructions) {
        add_flow_commands(commands, &summary->explanation, path);
    } else if (operations_are_recorded(recording) && !recording->options.raw) {
        if (summary->verdict.kind == VERDICT_EMPTY ||
            !stats_row_packet_count(&summary->stats.total))
            return;
        *array_push(commands) = xasprintf("auxcap report %s", path);
        *array_push(commands) = xasprintf("auxcap convert --to csv -o records.csv %s", path);
    } else if (!recording->has_trace && recording->sideband.record_counts[PERF_RECORD_SAMPLE]) {
        *array_push(commands) = xasprintf("auxcap report %s", path);
    }
}

string_list next_steps_list(const struct summary *summary)
{
    const struct recording *recording = summary->recording;
    AUTO_FREE char *path = shell_quote_path(recording->input.path);
    string_list commands = {0};

    if (recording_ending(recording) || recording->input.reader.has_bad_index)
        *array_push(&commands) = repair_command(recording);
    add_reports(&commands, summary, path);
    if (!commands.count)
        *array_push(&commands) =
            decode_command(recording, &summary->stats, &summary->verdict, path);
    else if (recording->input.archived_code) /* perf must be told where an archive keeps the code */
        *array_push(&commands) = perf_command(recording);
    return commands;
}
