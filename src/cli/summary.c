/* auxcap summary: prints the summary of a stored recording. */
#include "src/report/summary/summary.h"
#include "src/cli/open_recording.h"
#include "src/cli/progress.h"

struct summary_job {
    const struct arguments *arguments;
    struct sample_stats *samples;
    struct json *list; /* the open array for several files under --json, or NULL */
    bool is_one_of_several;
};

static enum summary_depth depth_of(const struct summary_job *job)
{
    if (cli_option_value(job->arguments, "--json") || cli_option_value(job->arguments, "--verbose"))
        return SUMMARY_IN_FULL;
    return job->is_one_of_several ? SUMMARY_OF_PACKETS : SUMMARY_OF_SCREEN;
}

static void show(const struct summary_job *job, const struct summary *summary)
{
    const struct summary_view view = {.utf8 = cli_locale_is_utf8(),
                                      .verbose = cli_option_value(job->arguments, "--verbose")};

    if (job->list) {
        json_open_object(job->list, NULL);
        summary_json(summary, job->list);
        json_close_object(job->list);
    } else if (cli_option_value(job->arguments, "--json")) {
        struct json json = json_document(&cli_stdout);

        summary_json(summary, &json);
        json_close_object(&json);
    } else if (depth_of(job) == SUMMARY_OF_PACKETS) {
        summary_brief(summary, &cli_stdout);
    } else {
        summary_text(summary, &view, &cli_stdout);
        outbuf_text(&cli_stdout, job->is_one_of_several ? "\n" : "");
    }
}

static int summarize(struct recording *recording, const void *context, struct problems *problems)
{
    const struct summary_job *job = context;
    struct summary summary;

    (void)problems;
    summary_make(
        &summary, recording, job->samples, depth_of(job),
        (struct binary_places){.symfs = cli_option_value(job->arguments, "--symfs"),
                               .buildid_dir = cli_option_value(job->arguments, "--buildid-dir")});
    progress_hide();
    recording->options.on_progress = NULL;
    show(job, &summary);

    const bool is_good = summary.verdict.kind == VERDICT_GOOD;
    summary_free(&summary);
    return is_good || !cli_option_value(job->arguments, "--strict") ? STATUS_OK : STATUS_NOT_GOOD;
}

/* Summarizes the first operand. */
static int run_on_file(struct summary_job job)
{
    struct sample_stats samples = {0};
    const struct reading_command reading = {&summary_command,
                                            .with_sideband = true,
                                            .samples = sample_stats_visitor(&samples),
                                            .with_progress = true,
                                            &job,
                                            summarize};

    job.samples = &samples;

    const int status = reading_command_run(&reading, job.arguments);
    sample_stats_free(&samples);
    return status;
}

static int run(const struct arguments *arguments)
{
    if (!cli_check_code_directories(&summary_command, arguments))
        return STATUS_USAGE;
    if (!arguments->operands[0] || !arguments->operands[1])
        return run_on_file((struct summary_job){.arguments = arguments});

    const bool as_json = cli_option_value(arguments, "--json");
    struct json json = as_json ? json_document(&cli_stdout) : (struct json){0};
    int worst = STATUS_OK;

    if (as_json)
        json_open_array(&json, "files");
    for (struct arguments rest = *arguments; *rest.operands && worst != STATUS_USAGE;
         rest.operands++) {
        const int status =
            run_on_file((struct summary_job){&rest, NULL, as_json ? &json : NULL, true});

        worst = status != STATUS_OK && worst != STATUS_FAILED ? status : worst;
    }
    if (as_json) {
        json_close_array(&json);
        json_close_object(&json);
    }
    return worst;
}

const struct command summary_command = {
    .name = "summary",
    .operands = "[FILE...]",
    .summary = "Show how a recording ended, whether its trace is complete, and what ran",
    .options =
        (const struct cli_option[]){
            {"--verbose", 'v', NULL, "add the buffers, the packet mix and the record counts"},
            {"--strict", 0, NULL, "exit with 3 unless the verdict is good"},
            {"--symfs", 0, "DIR", "look for the recorded files under this directory"},
            {"--buildid-dir", 0, "DIR", "the build ID cache, instead of ~/.debug"},
            RAW_OPTION,
            THREADS_OPTION,
            {"--json", 0, NULL, "write JSON"},
            {0},
        },
    .max_operands = -1,
    .usage_status = STATUS_USAGE,
    .run = run,
};
