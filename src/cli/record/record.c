/* auxcap record: captures, then takes a quick look. All its own text goes to standard error. */
#include "pmu/base/text.h"
#include "src/capture/capture.h"
#include "src/capture/child.h"
#include "src/cli/record/final_summary.h"
#include "src/cli/request_arguments.h"
#include "src/cli/record/status_line.h"

static int capture(struct plan *plan, const struct record_options *options,
                   const struct arguments *arguments, struct problems *problems)
{
    const struct capture_job job = {
        .plan = plan,
        .command = arguments->operands,
        .output = text_or(option_value(arguments, "--output"), DEFAULT_FILE),
        .argv = arguments->argv,
        .view = &terminal_view,
    };

    if (is_given(plan->chosen_section) && !options->quiet.on)
        out_line(&standard_error, "auxcap: tracing with %s (%s:%u)", plan->family->name,
                 plan->chosen_section.file, plan->chosen_section.line);

    const struct capture_result result = capture_run(&job, problems);
    show_problems(problems);
    if (result.file)
        take_a_look(result.file, options);
    free(result.file);
    return result.status;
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
    const bool to_pipe = same_text(text_or(option_value(arguments, "--output"), ""), "-");

    if (!problems.errors && !arguments->operands[0] && plan.target.kind == TARGET_COMMAND)
        usage_error(&record_command, "record needs a command to run, as in auxcap record -- "
                                     "COMMAND; or --pid, -t, -a or -C");
    else if (to_pipe && (request.options.split.on || request.options.kcore.on))
        usage_error(&record_command,
                    "--split and --kcore write several files, and so cannot go with -o -");
    else if (!problems.errors)
        status = capture(&plan, &request.options, arguments, &problems);
    show_problems(&problems);
    plan_free(&plan);
    machine_close(machine);
    request_free(&request);
    return status;
}

const struct command record_command = {
    .name = "record",
    .operands = "[-- COMMAND...]",
    .summary = "Record trace into a perf.data file, then take a quick look",
    .options =
        (const struct cli_option[]){
            REQUEST_OPTIONS,
            {"--output", 'o', "FILE",
             "where to record (" DEFAULT_FILE " unless told; - for a pipe)"},
            {0},
        },
    .takes_record_options = true,
    .runs_a_command = true,
    .max_operands = -1,
    .usage_status = STATUS_OWN_FAILURE,
    .run = run,
};
