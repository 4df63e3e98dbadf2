/* auxcap calls: lists the calls or the taken branches in the order in which they happened. */
#include "src/cli/flow/job.h"
#include "src/cli/progress.h"
#include "src/report/flow/call_trace.h"

static int list_calls(const struct flow_job *job, const void *options)
{
    struct flow flow;
    int status = STATUS_FAILED;

    if (flow_job_open(job, &flow)) {
        call_trace_write(&flow, &job->filter, options, &cli_stdout);

        /* After a closed pipe the counts of gaps would cover only a part of the trace. */
        status = outbuf_flush(&cli_stdout) ? flow_job_finish(job, &flow) : STATUS_OK;
    }
    flow_close(&flow);
    return status;
}

static int run(const struct arguments *arguments)
{
    struct call_trace_options options = {.branches = cli_option_value(arguments, "--branches"),
                                         .with_lines = cli_option_value(arguments, "--lines"),
                                         .json = cli_option_value(arguments, "--json")};

    if (!flow_option_number(&calls_command, arguments, "--last", 1, CALL_TRACE_LAST_LIMIT,
                            &options.last))
        return STATUS_USAGE;
    return flow_command_run(&(struct flow_command){&calls_command, progress_is_apart_from_output(),
                                                   &options, list_calls},
                            arguments);
}

const struct command calls_command = {
    .name = "calls",
    .operands = "[FILE]",
    .summary = "List the calls of each thread, in the order in which they happened",
    .options =
        (const struct cli_option[]){
            {"--branches", 'b', NULL,
             "list every taken branch instead, with its source and target"},
            {"--last", 0, "N", "only the last N calls or branches of each thread"},
            {"--lines", 'l', NULL, "show the source file and line of each call site or branch"},
            FLOW_OPTIONS,
            {"--json", 0, NULL, "write one JSON object on each line"},
            {0},
        },
    .max_operands = 1,
    .usage_status = STATUS_USAGE,
    .run = run,
};
