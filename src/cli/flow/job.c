/* Parses the options that select a part of the flow, and reports what a run has found. */
#include "src/cli/flow/job.h"

#include "config/units.h"
#include "pmu/base/number.h"
#include "pmu/base/text.h"
#include "src/cli/progress.h"

#include <ctype.h>
#include <inttypes.h>
#include <sys/param.h>

/* One end of --time. */
struct time_bound {
    uint64_t nanoseconds; /* 0 if the end is open */
    bool is_offset;       /* from the first record of the file */
};

struct selection {
    const struct flow_command *command;
    const struct arguments *arguments;
    struct call_filter filter;
    struct cpuset cpus;
    struct time_bound from, to;
};

bool flow_option_number(const struct command *command, const struct arguments *arguments,
                        const char *name, uint64_t least, uint64_t most, uint64_t *value)
{
    const char *text = cli_option_value(arguments, name);

    if (!text || (number_parse(text, value) && *value >= least && *value <= most))
        return true;
    cli_usage_error(command, "%s needs a number from %" PRIu64 " to %" PRIu64 ", not \"%s\"", name,
                    least, most, text);
    return false;
}

static bool parse_bound(const char *text, size_t length, struct time_bound *bound)
{
    AUTO_FREE char *copy = xstrndup(text, length);

    bound->is_offset = length && isalpha((unsigned char)text[length - 1]);
    return !length || units_parse_time(copy, SECOND, &bound->nanoseconds);
}

static bool parse_time(const char *text, struct time_bound *from, struct time_bound *to)
{
    const char *comma = strchr(text, ',');

    return comma && parse_bound(text, (size_t)(comma - text), from) &&
           parse_bound(comma + 1, strlen(comma + 1), to) &&
           (!comma[1] || from->is_offset != to->is_offset || from->nanoseconds < to->nanoseconds);
}

static int parse_selection(struct selection *selection)
{
    const struct command *command = selection->command->command;
    const struct arguments *arguments = selection->arguments;
    const char *tids = cli_option_value(arguments, "--tid");
    const char *cpus = cli_option_value(arguments, "--cpu");
    const char *time = cli_option_value(arguments, "--time");
    uint64_t depth = 0;

    if (tids && !cli_parse_tids(tids, &selection->filter.tids))
        return cli_usage_error(command, "--tid needs a list such as 1234,1240, not \"%s\"", tids);
    if (cpus && (!*cpus || !cpuset_parse(cpus, &selection->cpus)))
        return cli_usage_error(command, "--cpu needs a list such as 0,2-3, not \"%s\"", cpus);
    if (time && !parse_time(time, &selection->from, &selection->to))
        return cli_usage_error(command,
                               "--time needs a start and a later end, such as 5120.25,5120.5 or "
                               "10ms,25ms, not \"%s\". Either may be left out",
                               time);
    if (!flow_option_number(command, arguments, "--depth", 1, UINT16_MAX, &depth))
        return STATUS_USAGE;
    if (!cli_check_code_directories(command, arguments))
        return STATUS_USAGE;
    selection->filter.cpus = cpus ? &selection->cpus : NULL;
    selection->filter.function = cli_option_value(arguments, "--function");
    selection->filter.depth = (uint32_t)depth;
    return STATUS_OK;
}

static uint64_t timestamp_of(struct time_bound bound, const struct recording *recording)
{
    const uint64_t base = bound.is_offset ? recording->sideband.first_time : 0;

    return base + MIN(bound.nanoseconds, UINT64_MAX - 1 - base);
}

static int process(struct recording *recording, const void *context, struct problems *problems)
{
    const struct selection *selection = context;
    const struct binary_places places = {cli_option_value(selection->arguments, "--symfs"),
                                         cli_option_value(selection->arguments, "--buildid-dir"),
                                         cli_option_value(selection->arguments, "--binary")};
    struct flow_job job = {selection->arguments, recording, binaries_create(recording, places),
                           selection->filter, problems};

    job.filter.from = timestamp_of(selection->from, recording);
    job.filter.to = timestamp_of(selection->to, recording);

    const int status = selection->command->process(&job, selection->command->options);
    const char *changed = binaries_find_changed(job.binaries);
    if (changed)
        problem_fail(problems, changed,
                     "the file was rewritten while auxcap read it, so the result may be wrong. Run "
                     "the command again");
    binaries_free(job.binaries);
    return status;
}

int flow_command_run(const struct flow_command *command, const struct arguments *arguments)
{
    struct selection selection = {.command = command, .arguments = arguments};
    const struct reading_command reading = {command->command, .with_sideband = true,
                                            .with_progress = command->with_progress,
                                            .context = &selection, .process = process};
    int status = parse_selection(&selection);

    if (status == STATUS_OK)
        status = reading_command_run(&reading, arguments);
    free(selection.filter.tids.items);
    return status;
}

bool flow_job_open(const struct flow_job *job, struct flow *flow)
{
    if (!flow_open(flow, job->recording, job->binaries, job->problems))
        return false;
    if (job->filter.cpus && flow->streams.count && flow->streams.items[0].cpu < 0)
        return problem_fail(job->problems, job->recording->input.file.name,
                            "--cpu cannot select from this trace, which was recorded for each "
                            "thread and not for each CPU. Use --tid");
    return true;
}

static void explain_empty_result(const struct flow_job *job, const struct flow *flow)
{
    const struct call_filter *filter = &job->filter;
    const char *file = job->recording->input.file.name;

    if ((filter->tids.count || filter->cpus) && !flow->totals.has_selected_thread)
        problem_fail(job->problems, file,
                     "the trace has no instructions of the threads or CPUs that you selected. "
                     "\"auxcap summary\" lists the threads and CPUs in the trace");
    else if (filter->function && !flow->totals.has_function)
        problem_fail(job->problems, file,
                     "no function named \"%s\" ran in the trace. The compiler may have inlined it, "
                     "or its file may have no symbols. "
                     "\"auxcap report --limit 0\" lists the functions that ran",
                     filter->function);
    else if (filter->from || filter->to)
        problem_fail(job->problems, file,
                     "the trace has no instructions in the span of --time. \"auxcap calls\" shows "
                     "its timestamps, if it has any");
    else if (!flow->totals.gaps.errors)
        problem_warning(job->problems, IN_FILE(file), NULL,
                        "the trace has no instructions. \"auxcap summary\" may show why");
}

int flow_job_finish(const struct flow_job *job, const struct flow *flow)
{
    const char *file = job->recording->input.file.name;
    string_list warnings = {0};

    progress_hide();
    flow_list_warnings(flow, &warnings);
    array_each (warning, &warnings)
        problem_warning(job->problems, IN_FILE(file), NULL, "%s", *warning);
    string_list_free(&warnings);
    if (!flow->totals.instructions)
        explain_empty_result(job, flow);
    return cli_option_value(job->arguments, "--strict") && !flow_is_complete(flow) ? STATUS_NOT_GOOD
                                                                                   : STATUS_OK;
}

int flow_job_build_profile(const struct flow_job *job, struct flow *flow, struct profile *profile,
                           bool by_time)
{
    const struct call_sink sink = profile_sink(profile);

    flow_run(flow, &job->filter, &sink);

    const int status = flow_job_finish(job, flow);
    if (profile->is_tree_full)
        problem_warning(job->problems, NO_LOCATION, NULL, "%s", PROFILE_FULL_WARNING);
    profile_sort(profile, by_time);
    return status;
}
