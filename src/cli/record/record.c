/*
 * auxcap record: records, then prints a summary. All of auxcap's own text goes to standard error.
 */
#include "pmu/base/text.h"
#include "src/capture/capture.h"
#include "src/capture/child.h"
#include "src/cli/check/print_attrs.h"
#include "src/cli/record/final_summary.h"
#include "src/cli/record/status_line.h"
#include "src/cli/request_arguments.h"

#include <unistd.h>

static int capture(const struct plan *plan, const struct record_options *options,
                   const struct arguments *arguments, struct problems *problems)
{
    const struct capture_job job = {
        .plan = plan,
        .command = arguments->operands,
        .output = cli_option_value(arguments, "--output") ?: DEFAULT_FILE,
        .argv = arguments->argv,
        .view = &status_line_view,
    };

    if (options->verbose.on)
        print_attrs(plan, &cli_stderr);
    if (option_is_given(plan->chosen_section) && !options->quiet.on)
        outbuf_line(&cli_stderr, "auxcap: tracing with %s (%s:%u)", plan->family->name,
                    plan->chosen_section.file, plan->chosen_section.line);

    struct capture_result result = capture_run(&job, problems);
    cli_show_problems(problems);

    bool is_good = false;
    if (result.file) {
        is_good = final_summary_print(result.file, result.fd, &result.parts, options,
                                      cli_option_value(arguments, "--json"));
        close(result.fd);
    }
    free(result.file);
    string_list_free(&result.parts);
    return result.status || is_good || !options->strict.on ? result.status : STATUS_NOT_GOOD;
}

static int run(const struct arguments *arguments)
{
    struct problems problems = {0};
    struct request request;
    struct machine *machine = NULL;
    struct plan plan = {0};
    int status = STATUS_OWN_FAILURE;

    if (request_from_arguments(&request, arguments, &problems)) {
        machine = machine_open(NULL, &problems);
        plan_build(&plan, &request, machine, &problems);
    }
    if (!problems.errors && !arguments->operands[0] && plan.target.kind == TARGET_COMMAND)
        cli_usage_error(&record_command, "record needs a command to run, as in auxcap record -- "
                                         "COMMAND; or --pid, -t, -a or -C");
    else if (streq(cli_option_value(arguments, "--output") ?: "", "-") &&
             (request.options.strict.on || cli_option_value(arguments, "--json")))
        cli_usage_error(&record_command,
                        "--json and --strict read the recording again, and so cannot be used with "
                        "-o -. Pass the pipe to \"auxcap summary -\" instead");
    else if (!problems.errors)
        status = capture(&plan, &request.options, arguments, &problems);
    cli_show_problems(&problems);
    plan_free(&plan);
    machine_close(machine);
    request_free(&request);
    return status;
}

const struct command record_command = {
    .name = "record",
    .operands = "[-- COMMAND...]",
    .summary = "Record trace into a perf.data file, then print a summary",
    .options =
        (const struct cli_option[]){
            REQUEST_OPTIONS,
            {"--json", 0, NULL, "write the summary as JSON, to standard output"},
            {0},
        },
    .takes_record_options = true,
    .runs_a_command = true,
    .max_operands = -1,
    .usage_status = STATUS_OWN_FAILURE,
    .run = run,
};
