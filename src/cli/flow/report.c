/* auxcap report: shows where the work went, by function or by call path. */
#include "src/report/flow/report.h"
#include "src/cli/flow/sample_job.h"
#include "src/report/operations/latency.h"
#include "src/report/operations/sharing.h"

/* Each fills about one screen. */
enum { FUNCTION_ROWS = 20, LATENCY_ROWS = 10, CACHE_LINE_ROWS = 5 };

struct report_options {
    bool tree;
    bool sharing;
    bool lines;
    bool json;
    bool has_limit;
    uint64_t limit;
};

static uint64_t rows_of(const struct report_options *options, uint64_t usual)
{
    return options->has_limit ? options->limit : usual;
}

static void show_flow(const struct flow *flow, const struct profile *profile,
                      const struct report_options *options, uint32_t depth)
{
    const struct report report = {.profile = profile,
                                  .unit = "instructions",
                                  .has_time = flow->has_real_time,
                                  .has_calls = true,
                                  .with_lines = options->lines,
                                  .depth = depth,
                                  .rows = rows_of(options, FUNCTION_ROWS)};

    if (options->json) {
        struct json json = json_document(&cli_stdout);

        report_flow_json(flow, profile, &json);
        report_json(&report, &json);
        json_close_object(&json);
    } else {
        report_flow_text(flow, profile, &cli_stdout);
        report_text(&report, &cli_stdout);
    }
}

static int report_flow(const struct flow_job *job, const struct report_options *options)
{
    struct profile profile = {.with_tree = options->tree};
    struct flow flow;
    int status = STATUS_FAILED;

    if (flow_job_open(job, &flow)) {
        status = flow_job_build_profile(job, &flow, &profile, flow.has_real_time);
        if (!job->problems->errors)
            show_flow(&flow, &profile, options, job->filter.depth);
    }
    profile_free(&profile);
    flow_close(&flow);
    return status;
}

static struct json open_document(const struct sample_scope *scope)
{
    struct json json = json_document(&cli_stdout);

    json_number(&json, "threads", scope->threads.count);
    return json;
}

static int report_samples(const struct flow_job *job, const struct report_options *options,
                          struct sample_scope *scope)
{
    event_profile_list profiles;

    if (!sample_job_build(job, scope, options->tree, &profiles))
        return STATUS_FAILED;

    const int status = sample_job_finish(job, scope);
    if (!job->problems->errors && options->json) {
        struct json json = open_document(scope);

        event_profiles_json(&profiles, &json);
        json_close_object(&json);
    } else if (!job->problems->errors) {
        event_profiles_text(&profiles, rows_of(options, FUNCTION_ROWS), &cli_stdout);
    }
    event_profiles_free(&profiles);
    return status;
}

static int report_latency(const struct flow_job *job, const struct report_options *options,
                          struct sample_scope *scope)
{
    struct latency_report report;

    if (options->tree) {
        problem_fail(job->problems, job->recording->input.file.name,
                     "--tree needs call paths, which %s records do not have. Leave it out",
                     job->recording->decoder->title);
        return STATUS_FAILED;
    }
    latency_report_build(&report, scope);

    const int status = sample_job_finish(job, scope);
    if (!job->problems->errors && options->json) {
        struct json json = open_document(scope);

        latency_report_json(&report, &json);
        json_close_object(&json);
    } else if (!job->problems->errors) {
        latency_report_text(&report, rows_of(options, LATENCY_ROWS), &cli_stdout);
    }
    latency_report_free(&report);
    return status;
}

static int report_sharing(const struct flow_job *job, const struct report_options *options,
                          struct sample_scope *scope)
{
    struct sharing_report report;

    if (!sample_job_has_operations(job, "--sharing"))
        return STATUS_FAILED;
    sharing_report_build(&report, scope);

    const int status = sample_job_finish(job, scope);
    if (!job->problems->errors && options->json) {
        struct json json = open_document(scope);

        sharing_report_json(&report, &json);
        json_close_object(&json);
    } else if (!job->problems->errors) {
        sharing_report_text(&report, rows_of(options, CACHE_LINE_ROWS), &cli_stdout);
    }
    sharing_report_free(&report);
    return status;
}

static int process(const struct flow_job *job, const void *context)
{
    const struct report_options *options = context;
    const bool wants_samples = sample_job_is_wanted(job);
    struct sample_scope scope;

    if (!options->sharing && !wants_samples && !operations_are_recorded(job->recording))
        return report_flow(job, options);
    sample_scope_begin(&scope, job->recording, job->binaries, &job->filter);

    const int status = options->sharing ? report_sharing(job, options, &scope)
                       : wants_samples  ? report_samples(job, options, &scope)
                                        : report_latency(job, options, &scope);
    sample_scope_end(&scope);
    return status;
}

static int run(const struct arguments *arguments)
{
    struct report_options options = {.tree = cli_option_value(arguments, "--tree"),
                                     .sharing = cli_option_value(arguments, "--sharing"),
                                     .lines = cli_option_value(arguments, "--lines"),
                                     .json = cli_option_value(arguments, "--json"),
                                     .has_limit = cli_option_value(arguments, "--limit")};

    if (!flow_option_number(&report_command, arguments, "--limit", 0, UINT32_MAX, &options.limit))
        return STATUS_USAGE;
    if (options.sharing && (options.tree || cli_option_value(arguments, "--event")))
        return cli_usage_error(&report_command,
                               "--sharing and %s are different reports. Give one of them",
                               options.tree ? "--tree" : "--event");
    return flow_command_run(&(struct flow_command){&report_command, true, &options, process},
                            arguments);
}

const struct command report_command = {
    .name = "report",
    .operands = "[FILE]",
    .summary = "Show where the work went, by function or by call path",
    .options =
        (const struct cli_option[]){
            {"--tree", 0, NULL, "show call paths instead of functions"},
            {"--sharing", 0, NULL, "show the cache lines that threads share, from SPE records"},
            {"--limit", 'n', "N", "show N rows of each table (0 for all)"},
            {"--lines", 'l', NULL, "show the source line of each function of a branch trace"},
            EVENT_OPTION,
            FLOW_OPTIONS,
            {"--json", 0, NULL, "write JSON, with all rows"},
            {0},
        },
    .max_operands = 1,
    .usage_status = STATUS_USAGE,
    .run = run,
};
