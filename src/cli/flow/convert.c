/* auxcap convert: writes a recording in a format that another tool reads. */
#include "src/cli/flow/convert.h"

#include "config/units.h"
#include "pmu/base/text.h"
#include "src/cli/flow/destination.h"
#include "src/cli/flow/sample_job.h"
#include "src/cli/progress.h"
#include "src/report/convert/folded.h"
#include "src/report/convert/profiled_binary.h"
#include "src/report/convert/timeline.h"
#include "src/report/operations/csv.h"

struct conversion {
    const struct convert_format *format;
    struct call_cost least;
    struct outbuf *out;
};

static bool is_by_time(const struct flow_job *job, const struct flow *flow)
{
    return flow->has_real_time && !cli_option_value(job->arguments, "--instructions");
}

static bool can_apply_duration(const struct flow_job *job, const struct flow *flow,
                               struct call_cost least)
{
    return !least.time || flow->has_real_time ||
           problem_fail(job->problems, job->recording->input.file.name,
                        "its trace has no timestamps that are fine enough for --min-duration. Use "
                        "--min-instructions");
}

static int write_timeline(const struct flow_job *job, const struct conversion *conversion)
{
    struct flow flow;
    int status = STATUS_FAILED;

    if (flow_job_open(job, &flow) && can_apply_duration(job, &flow, conversion->least)) {
        const struct timeline_options options = {is_by_time(job, &flow), conversion->least};

        timeline_write(&flow, &job->filter, &options, conversion->out, job->problems);

        /* After a failed write the counts of gaps would cover only a part of the trace. */
        status = outbuf_flush(conversion->out) ? flow_job_finish(job, &flow) : STATUS_OK;
    }
    flow_close(&flow);
    return status;
}

static int write_folded_flow(const struct flow_job *job, const struct conversion *conversion)
{
    struct profile profile = {.with_tree = true};
    struct flow flow;
    int status = STATUS_FAILED;

    if (flow_job_open(job, &flow)) {
        status = flow_job_build_profile(job, &flow, &profile, is_by_time(job, &flow));
        folded_write(&profile, is_by_time(job, &flow), conversion->out);
    }
    profile_free(&profile);
    flow_close(&flow);
    return status;
}

static int write_folded_samples(const struct flow_job *job, const struct conversion *conversion)
{
    event_profile_list profiles;
    struct sample_scope scope;
    int status = STATUS_FAILED;

    sample_scope_begin(&scope, job->recording, job->binaries, &job->filter);
    if (sample_job_build(job, &scope, true, &profiles))
        status = sample_job_finish(job, &scope);
    if (profiles.count > 1)
        outbuf_line(&cli_stderr,
                    "auxcap: the stacks are those of %s. --event selects another event",
                    profiles.items->name);
    if (profiles.count)
        folded_write(&profiles.items->profile, true, conversion->out);
    event_profiles_free(&profiles);
    sample_scope_end(&scope);
    return status;
}

static int write_folded(const struct flow_job *job, const struct conversion *conversion)
{
    return (sample_job_is_wanted(job) ? write_folded_samples : write_folded_flow)(job, conversion);
}

static int write_csv(const struct flow_job *job, const struct conversion *conversion)
{
    struct sample_scope scope;

    if (!sample_job_has_operations(job, "--to csv"))
        return STATUS_FAILED;
    sample_scope_begin(&scope, job->recording, job->binaries, &job->filter);
    operations_write_csv(&scope, conversion->out);

    /* After a failed write the counts would cover only a part of the records. */
    const int status = outbuf_flush(conversion->out) ? sample_job_finish(job, &scope) : STATUS_OK;
    sample_scope_end(&scope);
    return status;
}

static void write_one_binary(const struct flow_job *job, const struct conversion *conversion,
                             const struct branch_counts *counts)
{
    const char *wanted = cli_option_value(job->arguments, "--binary");
    const struct flow_function *function = profiled_binary_choose(counts, wanted, job->problems);

    if (!function)
        return;
    if (!wanted)
        outbuf_line(&cli_stderr, "auxcap: the profile is for %s. --binary selects another file",
                    flow_function_file(function));
    conversion->format->write_branch_profile(counts, function->dso, conversion->out);
}

static int write_branches(const struct flow_job *job, const struct conversion *conversion)
{
    struct branch_counts counts = {0};
    struct flow flow;
    int status = STATUS_FAILED;

    if (flow_job_open(job, &flow)) {
        branch_counts_collect(&counts, &flow, &job->filter);
        status = flow_job_finish(job, &flow);
        if (!job->problems->errors)
            write_one_binary(job, conversion, &counts);
    }
    branch_counts_free(&counts);
    flow_close(&flow);
    return status;
}

const struct convert_format convert_formats[] = {
    {"perfetto", "a timeline of the calls, for ui.perfetto.dev",
     "--depth --instructions --min-duration --min-instructions", .is_binary = true,
     .write = write_timeline},
    {"folded", "folded stacks, for a flame graph", "--depth --instructions --event",
     .write = write_folded},
    {"llvm", "a branch profile, for llvm-profgen", "--binary", .write = write_branches,
     .write_branch_profile = branch_profile_write_llvm},
    {"autofdo", "a branch profile, for create_gcov", "--binary", .write = write_branches,
     .write_branch_profile = branch_profile_write_autofdo},
    {"bolt", "a branch profile, for BOLT", "--binary", .write = write_branches,
     .write_branch_profile = branch_profile_write_bolt},
    {"csv", "a row for each SPE record", "", .write = write_csv},
    {0},
};

/* The names of the formats that have the option, or of all formats for "". */
static char *formats_with(const char *option)
{
    char *names = NULL;

    for (const struct convert_format *format = convert_formats; format->name; format++) {
        if (strstr(format->options, option))
            text_join(&names, ", ", "%s", format->name);
    }
    return names;
}

static const struct convert_format *parse_format(const char *name)
{
    AUTO_FREE char *names = formats_with("");

    for (const struct convert_format *format = convert_formats; name && format->name; format++) {
        if (streq(name, format->name))
            return format;
    }
    if (name)
        cli_usage_error(&convert_command, "there is no format \"%s\". Valid values are: %s", name,
                        names);
    else
        cli_usage_error(&convert_command, "convert needs --to FORMAT. Valid values are: %s", names);
    return NULL;
}

static bool parse_format_options(const struct arguments *arguments, struct conversion *conversion)
{
    const char *duration = cli_option_value(arguments, "--min-duration");

    array_each (option, &arguments->options) {
        AUTO_FREE char *names = formats_with(option->name);

        if (names && !strstr(conversion->format->options, option->name)) {
            cli_usage_error(&convert_command, "%s does not apply to --to %s, only to: %s",
                            option->name, conversion->format->name, names);
            return false;
        }
    }

    if (duration && !units_parse_time(duration, 0, &conversion->least.time)) {
        cli_usage_error(&convert_command, "--min-duration needs a time such as 10us, not \"%s\"",
                        duration);
        return false;
    }
    return flow_option_number(&convert_command, arguments, "--min-instructions", 0, UINT64_MAX,
                              &conversion->least.instructions);
}

static int convert(const struct flow_job *job, const void *options)
{
    const struct conversion *conversion = options;

    return conversion->format->write(job, conversion);
}

static int run(const struct arguments *arguments)
{
    struct conversion conversion = {.format = parse_format(cli_option_value(arguments, "--to"))};
    struct destination destination;

    if (!conversion.format || !parse_format_options(arguments, &conversion))
        return STATUS_USAGE;
    if (!destination_open(&destination, arguments, conversion.format->is_binary))
        return STATUS_FAILED;
    conversion.out = destination.out;

    const struct flow_command command = {
        &convert_command, destination.out != &cli_stdout || progress_is_apart_from_output(),
        &conversion, convert};
    return destination_close(&destination, flow_command_run(&command, arguments));
}

const struct command convert_command = {
    .name = "convert",
    .operands = "[FILE]",
    .summary = "Write a timeline, a flame graph's stacks, or a profile for a compiler",
    .options =
        (const struct cli_option[]){
            {"--to", 0, "FORMAT", "perfetto, folded, llvm, autofdo, bolt or csv"},
            {"--output", 'o', "FILE", "write to this file instead of standard output"},
            {"--binary", 0, "FILE", "the program or library that a branch profile is for"},
            {"--min-duration", 0, "TIME", "leave shorter calls out of a timeline, such as 10us"},
            {"--min-instructions", 0, "N", "leave calls with fewer instructions out of a timeline"},
            {"--instructions", 0, NULL, "measure in instructions even if the trace has times"},
            EVENT_OPTION,
            FLOW_OPTIONS,
            {0},
        },
    .max_operands = 1,
    .usage_status = STATUS_USAGE,
    .run = run,
};
