/* auxcap summary: the quick look, from a file. */
#include "src/report/summary/summary.h"
#include "src/cli/open_recording.h"

static int look(struct recording *recording, const void *arguments, struct problems *problems)
{
    struct summary summary;

    (void)problems;
    summary_make(&summary, recording, true);
    hide_progress();
    if (option_value(arguments, "--json")) {
        summary_json(&summary, &standard_output);
    } else {
        summary_verdict(&summary, &standard_output);
        summary_facts(&summary, locale_is_utf8(), &standard_output);
        summary_content(&summary, locale_is_utf8(), &standard_output);
        summary_next_step(&summary, &standard_output);
    }

    const bool is_good = summary.judgement.verdict == VERDICT_GOOD;
    summary_free(&summary);
    return is_good || !option_value(arguments, "--strict") ? STATUS_OK : STATUS_NOT_GOOD;
}

static int run(const struct arguments *arguments)
{
    const struct reading reading = {&summary_command, .with_sideband = true, .with_progress = true,
                                    arguments, look};

    return with_recording(&reading, arguments);
}

const struct command summary_command = {
    .name = "summary",
    .operands = "[FILE]",
    .summary = "Show whether a recording is any good, and what it holds",
    .options =
        (const struct cli_option[]){
            {"--strict", 0, NULL, "exit with 3 unless the verdict is good"},
            RAW_OPTION,
            THREADS_OPTION,
            {"--json", 0, NULL, "write JSON"},
            {0},
        },
    .max_operands = 1,
    .usage_status = STATUS_USAGE,
    .run = run,
};
